"""The maps and other files that come with the package, and its version."""

from pathlib import Path
from xml.etree import ElementTree

from rtdp_planner.errors import MapError

BUNDLED = ("warehouse", "small_warehouse")

DEMO_START = (29.5, 3.0, 1.57)
"""In a dock of the bundled warehouse."""
DEMO_GOAL = (31.0, 29.0, 3.14)
"""Beyond the bulk storage, which has a narrow short cut and a wide aisle."""
DEMO_WALKS = (
    ((39.0, 6.2), (27.5, 6.2)),
    ((28.0, 9.5), (37.0, 8.5)),
    ((41.0, 11.5), (29.0, 12.2)),
    ((26.0, 14.6), (41.0, 14.2)),
    ((36.0, 31.0), (36.0, 12.0)),
    ((37.0, 7.0), (37.0, 26.0)),
    ((29.8, 23.2), (37.0, 25.0)),
    ((36.5, 29.0), (30.0, 24.5)),
)
"""Where people walk to and fro, across that trip and along it."""


def bundled_map(name: str = "warehouse") -> Path:
    """The YAML of `warehouse` or `small_warehouse`."""
    if name not in BUNDLED:
        raise MapError(f"there is no bundled map {name!r}; ask for {' or '.join(BUNDLED)}")
    return shared_file(f"maps/{name}.yaml")


def bundled_site() -> Path:
    """The site file of the bundled `warehouse`."""
    return shared_file("maps/warehouse.geojson")


def package_version() -> str:
    return ElementTree.parse(shared_file("package.xml")).findtext("version", "")


def shared_file(name: str) -> Path:
    """A file of the package's, in a checkout or under an install's prefix."""
    package = Path(__file__).resolve().parents[1]
    shares = [prefix / "share" / package.name for prefix in package.parents]
    checkout = [package.parent] if (package.parent / "package.xml").is_file() else []
    for folder in (*checkout, *shares):
        if (folder / name).is_file():
            return folder / name
    raise MapError(f"{name} is in no share/{package.name} above {package}; reinstall the package")
