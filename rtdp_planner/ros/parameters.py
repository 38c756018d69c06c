"""Settings groups as ROS parameters: described, checked, and changeable at run time."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, cast

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import NameValidationException
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.parameter import Parameter as RosParameter
from rclpy.validate_topic_name import validate_topic_name

from rtdp_planner.errors import InputError, PlannerError, SettingsError
from rtdp_planner.ros.convert import sendable
from rtdp_planner.settings.declare import G, Group, Parameter, refuse_unknown
from rtdp_planner.settings.files import ROS_OWN, read_params_file


class Parameters:
    """Declares every parameter of some groups on a node, and keeps the groups current.

    Make the node with `automatically_declare_parameters_from_overrides`. `on_change` refuses a
    change by raising a `PlannerError`.
    """

    def __init__(
        self, node: Node, groups: Sequence[type[Group]], on_change: Callable[[], None]
    ) -> None:
        self._node, self._on_change = node, on_change
        self._groups = {group: group() for group in groups}
        self._owners = {name: group for group in groups for name in group.parameters()}
        self._refused: dict[str, str] = {}
        # Left to rclpy, a bad value at start-up would end the process instead of being reported.
        self.given = {
            name: item.value
            for name, item in node.get_parameters_by_prefix("").items()
            if not ROS_OWN.fullmatch(name)
        }
        for name in self.given:
            node.undeclare_parameter(name)
        for names in (self.given, *([name] for name in self.given)):  # all, or as many as can be
            changes = {name: self.given[name] for name in names if name in self._owners}
            try:
                self._groups = self._updated(changes)
            except SettingsError as error:
                if names is not self.given:
                    self._refused |= dict.fromkeys(changes, str(error))
        for name, group in self._owners.items():
            value, facts = getattr(self._groups[group], name), group.parameters()[name]
            node.declare_parameter(name, value, _descriptor(facts), ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def __getitem__(self, group: type[G]) -> G:
        return cast(G, self._groups[group])

    def values(self, *groups: type[Group]) -> dict[str, Any]:
        return {name: getattr(self[group], name) for group in groups for name in group.parameters()}

    def set(self, **values: Any) -> None:
        """Change some as a client would, all or none. A refusal is an `InputError`."""
        items = [RosParameter(name, value=value) for name, value in values.items()]
        result = self._node.set_parameters_atomically(items)
        if not result.successful:
            raise InputError(result.reason)

    @property
    def fault(self) -> str:
        """What is wrong with the values given at start-up, until each of them is set anew."""
        return "; ".join(self._refused.values())

    def ignored(self) -> list[str]:
        """A message for each name or file that was given, and that ROS drops in silence."""
        node = self._node
        unknown = [name for name in self.given if not node.has_parameter(name)]
        files = [path for option, path in pairwise(sys.argv) if option == "--params-file"]
        checks: list[Callable[[], object]] = [
            partial(refuse_unknown, [name], self._owners) for name in unknown
        ]
        if not unknown and not self.fault:  # which a file would only tell again
            checks = [
                partial(read_params_file, path, node.get_fully_qualified_name()) for path in files
            ]
        messages = []
        for check in checks:
            try:
                check()
            except InputError as error:
                messages.append(str(error))
        return messages

    def _updated(self, changes: dict[str, Any]) -> dict[type[Group], Group]:
        groups = {
            kind: group.updated({n: v for n, v in changes.items() if self._owners[n] is kind})
            for kind, group in self._groups.items()
        }
        for name, value in changes.items():
            if name.endswith(("_topic", "_topics")) and value:
                try:
                    for topic in value.split() if name.endswith("s") else [value]:
                        validate_topic_name(topic)
                        expand_topic_name(topic, self._node.get_name(), "/")
                except (NameValidationException, ValueError) as error:
                    raise SettingsError(f"{name} is {value!r}; use ROS topic names") from error
        return groups

    def _on_set(self, parameters: Iterable[Any]) -> SetParametersResult:
        changes = {item.name: item.value for item in parameters if item.name in self._owners}
        before = self._groups, self._refused
        try:
            self._groups = self._updated(changes)
            self._refused = {n: why for n, why in self._refused.items() if n not in changes}
            self._on_change()
        except PlannerError as error:
            self._groups, self._refused = before
            return SetParametersResult(successful=False, reason=sendable(str(error)))
        return SetParametersResult(successful=True)


def _descriptor(facts: Parameter) -> ParameterDescriptor:
    # Dynamic typing lets a whole number stand for a real one. `Parameter.check` guards the type.
    descriptor = ParameterDescriptor(
        description=facts.help, additional_constraints=facts.allowed, dynamic_typing=True
    )
    if facts.limits:
        kind = type(facts.default)
        low, high = facts.limits
        span = {"from_value": kind(-high if facts.magnitude else low), "to_value": kind(high)}
        if kind is int:
            descriptor.integer_range = [IntegerRange(**span, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(**span)]
    return descriptor
