"""The planner node, in which some seeds make the solver slow or broken, or publishing fail."""

import sys
import time

from rclpy.publisher import Publisher

from rtdp_planner.planner import Planner
from rtdp_planner.ros.planner_node import main

SLOW, BROKEN, FATAL, MUTE, SLOW_DISPLAY = range(7001, 7006)
real_plan, real_publish = Planner.plan, Publisher.publish
state = {"seed": 0, "mute_until": None}


def plan(self, start, *goals, **options):
    found = real_plan(self, start, *goals, **options)
    if "cancel" in options:  # the node's own questions, and not the warm-up
        state["seed"] = self.settings.seed
        if self.settings.seed == BROKEN:
            raise ZeroDivisionError("planted")
        if self.settings.seed == FATAL:
            raise GeneratorExit("planted")  # not an Exception, so it ends the thread
        if self.settings.seed == SLOW:
            time.sleep(0.3)
    return found


def publish(self, message):
    if state["seed"] == MUTE:
        state["mute_until"] = state["mute_until"] or time.monotonic() + 0.3
        if time.monotonic() < state["mute_until"]:
            raise RuntimeError("planted")
    real_publish(self, message)
    if state["seed"] == SLOW_DISPLAY and self.topic_name.endswith("/values"):
        state["seed"] = 0
        time.sleep(3.0)


if __name__ == "__main__":
    Planner.plan, Publisher.publish = plan, publish
    sys.exit(main())
