"""Every parameter once, with its default, unit, range and help."""

from rtdp_planner.settings.planning import Settings

__all__ = ["Settings"]
