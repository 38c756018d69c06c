"""Action servers and waits that never hold the executor."""

from collections.abc import Callable
from concurrent.futures import Future as Job
from typing import TYPE_CHECKING, Any, TypeVar

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.task import Future

if TYPE_CHECKING:
    from rtdp_planner.ros.node import PlannerNode

T = TypeVar("T")


def serve(
    node: "PlannerNode",
    kind: Any,
    name: str,
    execute: Callable[[Any], Any],
    is_welcome: Callable[[], bool],
    cancel: Callable[[bytes], None],
    keep_results: int,
) -> ActionServer:
    """Goals are rejected while the node is inactive. Results are kept for so many seconds."""

    def on_goal(_: Any) -> GoalResponse:
        return GoalResponse.ACCEPT if node.active and is_welcome() else GoalResponse.REJECT

    def on_cancel(handle: Any) -> CancelResponse:
        cancel(goal_id(handle))
        return CancelResponse.ACCEPT

    return ActionServer(
        node,
        kind,
        name,
        execute,
        goal_callback=on_goal,
        cancel_callback=on_cancel,
        result_timeout=keep_results,
    )


def goal_id(handle: Any) -> bytes:
    return bytes(handle.goal_id.uuid)


def conclude(handle: Any, succeeded: bool) -> None:
    if succeeded:
        handle.succeed()
    elif handle.is_cancel_requested:
        handle.canceled()
    else:
        handle.abort()


async def outcome(node: "PlannerNode", job: "Job[T]") -> T:
    """The result of a job that another thread finishes."""
    done, executor = Future(), node.executor

    def wake(_: Any) -> None:
        done.set_result(None)
        executor.wake()

    job.add_done_callback(wake)
    await done
    return job.result()
