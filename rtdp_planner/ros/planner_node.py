"""The `planner_node` executable."""

import sys
from importlib.util import find_spec


def main() -> int:
    if not find_spec("rclpy"):
        print(
            "error: planner_node needs ROS 2, and rclpy was not found; source your ROS "
            "installation's setup.bash, or use the rtdp-planner command, which needs no ROS",
            file=sys.stderr,
        )
        return 2
    from rtdp_planner.ros.fleet import is_intent
    from rtdp_planner.ros.memory import configure_heap
    from rtdp_planner.ros.node import PlannerNode, is_frequent
    from rtdp_planner.ros.spin import run

    configure_heap()
    return run(PlannerNode, is_frequent, is_intent)


if __name__ == "__main__":
    sys.exit(main())
