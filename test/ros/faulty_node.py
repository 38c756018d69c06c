"""The planner node, with a solver that some seeds make slow, broken, or slow now and then."""

import itertools
import sys
import time

from rtdp_planner.planner import Planner
from rtdp_planner.ros.planner_node import main

SLOW, BROKEN, HALTING, FATAL = 7001, 7002, 7003, 7004
calls = itertools.count()
real_plan = Planner.plan


def plan(self, start, goal, **options):
    found = real_plan(self, start, goal, **options)
    if options:  # the node's own questions, and not the warm-up
        if self.settings.seed == BROKEN:
            raise ZeroDivisionError("planted")
        if self.settings.seed == FATAL:
            raise GeneratorExit("planted")  # not an Exception, so it ends the thread
        if self.settings.seed == SLOW or (self.settings.seed == HALTING and next(calls) % 12 == 11):
            time.sleep(0.3)
    return found


if __name__ == "__main__":
    Planner.plan = plan
    sys.exit(main())
