"""Reading an intent from its Marker, whether that comes from rclpy or from a bag."""

import json
import reprlib
from typing import Any

from rtdp_planner.errors import InputError
from rtdp_planner.fleet.intent import NUMBERS, Intent
from rtdp_planner.settings.fleet import MAX_NAME

VERSION = 1


def default_name(namespace: str) -> str:
    return namespace.strip("/")[-MAX_NAME:] or "robot"


def read_intent(message: Any, map_frame: str) -> Intent:
    whose = f"the intent of {reprlib.repr(message.ns)}"
    if (frame := message.header.frame_id.lstrip("/")) != map_frame:
        raise InputError(
            f"{whose} is in frame {reprlib.repr(frame)}, not {map_frame!r}; "
            "give robots that share a fleet_topic one map_frame"
        )
    try:
        given = json.loads(message.text)
        if given["version"] != VERSION:
            raise InputError(
                f"{whose} has version {reprlib.repr(given['version'])}, not {VERSION}; "
                "run one release on every robot"
            )
        fields = {name: given[name] for name in (*NUMBERS, "waiting_for", "route")}
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{whose} has the text {reprlib.repr(message.text)}, which is no intent's; "
            "keep other markers off the fleet_topic"
        ) from error
    trajectory: Any = [(point.x, point.y, point.z) for point in message.points]
    return Intent(name=message.ns, trajectory=trajectory, **fields)
