"""A bag's TF tree, as its latest messages leave it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rtdp_planner.errors import PoseError
from rtdp_planner.geometry import Pose, compose, quaternion_yaw


class Transforms:
    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Any]] = {}
        """Each frame's parent, and its transform."""
        self._moving: set[str] = set()

    def add(self, message: Any, moving: bool = True) -> dict[str, Any]:
        """Take in a TFMessage, and give its items by their child frames."""
        items = {item.child_frame_id.lstrip("/"): item for item in message.transforms}
        for child, item in items.items():
            self._links[child] = item.header.frame_id.lstrip("/"), item.transform
        self._moving.update(items if moving else ())
        return items

    def pose(self, parent: str, frame: str) -> tuple[Pose, str] | None:
        """A level frame in one of its ancestors, and the nearest frame between them that moves."""
        chain, pose = self._chain(frame), (0.0, 0.0, 0.0)
        if parent not in chain:
            return None
        chain = chain[: chain.index(parent)]
        for link in (self._links[name][1] for name in chain):
            pose = compose((link.translation.x, link.translation.y, yaw_of(link.rotation)), pose)
        return pose, next((name for name in chain if name in self._moving), "")

    def matrix(self, reference: str, frame: str) -> NDArray[np.float64] | None:
        """The 4 x 4 matrix from a frame to any other, if they are joined."""
        from scipy.spatial.transform import Rotation

        chains = self._chain(reference), self._chain(frame)
        shared = next((name for name in chains[0] if name in chains[1]), None)
        if shared is None:
            return None
        ups = [np.eye(4), np.eye(4)]
        for side, chain in enumerate(chains):
            for link in (self._links[name][1] for name in chain[: chain.index(shared)]):
                step, turn, shift = np.eye(4), link.rotation, link.translation
                quaternion_yaw(turn)  # refuses one that is no rotation
                step[:3, :3] = Rotation.from_quat((turn.x, turn.y, turn.z, turn.w)).as_matrix()
                step[:3, 3] = shift.x, shift.y, shift.z
                ups[side] = step @ ups[side]
        return np.asarray(np.linalg.solve(*ups), np.float64)

    def _chain(self, frame: str) -> list[str]:
        """A frame and its ancestors, as far as the root or a loop."""
        chain = [frame]
        while (link := self._links.get(chain[-1])) and link[0] not in chain:
            chain.append(link[0])
        return chain


def yaw_of(quaternion: Any) -> float:
    """NaN for an invalid quaternion, so that the pose is left out."""
    try:
        return quaternion_yaw(quaternion)
    except PoseError:
        return math.nan
