"""The maps that come with the package."""

from pathlib import Path

from rtdp_planner.errors import MapError

BUNDLED = ("warehouse", "small_warehouse")

DEMO_START = (29.5, 3.0, 1.57)
"""In a dock of the bundled warehouse."""
DEMO_GOAL = (31.0, 29.0, 3.14)
"""Beyond the bulk storage, which has a narrow short cut and a wide aisle."""


def bundled_map(name: str = "warehouse") -> Path:
    """The YAML of `warehouse` or `small_warehouse`, in a checkout or under an install's prefix."""
    package = Path(__file__).resolve().parents[1]
    shares = [prefix / "share" / package.name for prefix in package.parents]
    checkout = [package.parent] if (package.parent / "package.xml").is_file() else []
    for folder in (*checkout, *shares):
        path = folder / "maps" / f"{name}.yaml"
        if path.is_file():
            return path
    raise MapError(
        f"the bundled map {name!r} is in no share/{package.name}/maps above {package}; "
        f"ask for {' or '.join(BUNDLED)}, or reinstall the package"
    )
