"""Named failures. Every message gives the offending value and the remedy."""


class PlannerError(Exception):
    """Base of every error that this package raises on purpose."""


class MissingDependencyError(PlannerError, ImportError):
    """A library that the job needs is not installed."""


class InputError(PlannerError, ValueError):
    """The caller's input cannot be used; nothing was changed."""


class SettingsError(InputError):
    """A parameter is unknown, of the wrong type or out of range."""


class MapError(InputError):
    """A map, mask, patch or scan is unreadable, malformed or too large."""


class ModelError(InputError):
    """An MDP or a policy is malformed, or has no finite answer."""


class PoseError(InputError):
    """A pose is not two or three finite numbers, or is not a place to be."""


class StartOutsideMapError(PoseError):
    """The start is off the map."""


class GoalOutsideMapError(PoseError):
    """The goal is off the map."""


class StartOccupiedError(PoseError):
    """The start is blocked, with no safe way out."""


class GoalOccupiedError(PoseError):
    """The goal is blocked."""
