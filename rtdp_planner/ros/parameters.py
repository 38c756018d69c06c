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
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.validate_topic_name import validate_topic_name

from rtdp_planner.errors import InputError, SettingsError
from rtdp_planner.settings.declare import G, Group, Parameter, refuse_unknown
from rtdp_planner.settings.files import read_params_file


class Parameters:
    """Declares every parameter of some groups on a node, and keeps the groups current."""

    def __init__(
        self, node: Node, groups: Sequence[type[Group]], on_change: Callable[[], None]
    ) -> None:
        self._node, self._on_change = node, on_change
        self._groups = {group: group() for group in groups}
        self._owners = {name: group for group in groups for name in group.parameters()}
        self._refused: dict[str, str] = {}
        # Left to rclpy, a bad value at start-up would end the process instead of being reported.
        self._given = {name: item.value for name, item in node._parameter_overrides.items()}
        for name, group in self._owners.items():
            if name in self._given:
                try:
                    self._groups = self._updated({name: self._given[name]})
                except SettingsError as error:
                    self._refused[name] = str(error)
            value, facts = getattr(self._groups[group], name), group.parameters()[name]
            node.declare_parameter(name, value, _descriptor(facts), ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def __getitem__(self, group: type[G]) -> G:
        return cast(G, self._groups[group])

    @property
    def fault(self) -> str:
        """What is wrong with the values given at start-up, until each of them is set anew."""
        return "; ".join(self._refused.values())

    def ignored(self) -> list[str]:
        """A message for each name or file that was given, and that ROS drops in silence."""
        node = self._node
        unknown = [
            name
            for name in self._given
            if not node.has_parameter(name) and not name.startswith("qos_overrides.")
        ]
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
        groups = dict(self._groups)
        for name, value in changes.items():
            groups[self._owners[name]] = groups[self._owners[name]].updated({name: value})
            if name.endswith("_topic") and value:
                try:
                    validate_topic_name(value)
                except InvalidTopicNameException as error:
                    raise SettingsError(f"{name} is {value!r}; give a ROS topic name") from error
        return groups

    def _on_set(self, parameters: Iterable[Any]) -> SetParametersResult:
        changes = {item.name: item.value for item in parameters if item.name in self._owners}
        try:
            self._groups = self._updated(changes)
        except SettingsError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._refused = {name: why for name, why in self._refused.items() if name not in changes}
        self._on_change()
        return SetParametersResult(successful=True)


def _descriptor(facts: Parameter) -> ParameterDescriptor:
    # Dynamic typing lets a whole number stand for a real one. `Parameter.check` guards the type.
    descriptor = ParameterDescriptor(
        description=facts.help, additional_constraints=facts.allowed, dynamic_typing=True
    )
    if facts.limits:
        kind = type(facts.default)
        span = dict(zip(("from_value", "to_value"), map(kind, facts.limits), strict=True))
        if kind is int:
            descriptor.integer_range = [IntegerRange(**span, step=1)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(**span)]
    return descriptor
