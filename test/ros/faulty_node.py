"""The planner node, with a solver that two seeds make slow or broken."""

import sys
import time

from rtdp_planner.planner import Planner
from rtdp_planner.ros.planner_node import main

SLOW, BROKEN = 7001, 7002
real_plan = Planner.plan


def plan(self, start, goal, **options):
    found = real_plan(self, start, goal, **options)
    if options:  # the node's own questions, and not the warm-up
        if self.settings.seed == BROKEN:
            raise ZeroDivisionError("planted")
        if self.settings.seed == SLOW:
            time.sleep(0.3)
    return found


if __name__ == "__main__":
    Planner.plan = plan
    sys.exit(main())
