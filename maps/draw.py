"""Draw the bundled maps beside this file: python3 maps/draw.py [FOLDER]."""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

FREE, UNKNOWN, OCCUPIED = 254, 205, 0

SMALL_WAREHOUSE = """
............
.###.###.##.
.###.###.##.
............
............
.###.###.##.
.###.....##.
............
............
"""


class Floor:
    """A picture that is drawn in metres, with y upward."""

    def __init__(self, width: float, height: float, resolution: float) -> None:
        self.resolution = resolution
        self.pixels = np.full((round(height / resolution), round(width / resolution)), UNKNOWN)

    def fill(self, x: float, y: float, width: float, height: float, grey: int = OCCUPIED) -> None:
        left, right, low, high = (round(m / self.resolution) for m in (x, x + width, y, y + height))
        self.pixels[low:high, left:right] = grey

    def room(self, x: float, y: float, width: float, height: float, wall: float = 0.2) -> None:
        self.fill(x - wall, y - wall, width + 2 * wall, height + 2 * wall)
        self.fill(x, y, width, height, FREE)

    def rack(self, x: float, y: float, width: float, height: float) -> None:
        """A laser maps only the outside of a loaded rack."""
        self.fill(x, y, width, height)
        self.fill(x + 0.1, y + 0.1, width - 0.2, height - 0.2, UNKNOWN)


def warehouse() -> Floor:
    floor = Floor(60, 45, 0.05)
    floor.room(1, 5, 58, 39)

    # Docks, each with a lane of staged pallets.
    for dock, pallets in enumerate((3, 1, 2, 3, 0, 2, 3)):
        x = 4 + 6 * dock
        floor.room(x, 1, 3, 3.8)
        floor.fill(x, 4.8, 3, 0.2, FREE)
        for place in range(pallets):
            floor.rack(x + 3.9, 7 + 1.5 * place, 1.2, 1.0)

    # Pallet racks, with a cross aisle; one aisle is closed at its far end.
    for x in np.arange(3.6, 28, 4.6):
        floor.rack(x, 16, 2.2, 11.5)
        floor.rack(x, 30.5, 2.2, 11)
    floor.rack(10.4, 40.3, 2.4, 1.2)
    floor.rack(19.6, 21, 1.0, 1.2)

    # Bulk storage: the 0.6 m gap is a short cut, and the 3 m aisle east of it the safe way.
    floor.rack(28.8, 16, 3.7, 6)
    floor.rack(33.1, 16, 1.9, 6)
    for y in np.arange(16, 34, 3.4):
        floor.rack(38, y, 8.5, 1.4)
        floor.rack(48.5, y, 8, 1.4)
    for x, y in ((33.3, 27), (33.3, 34), (33.3, 41), (42, 39), (16, 13), (40, 13), (28, 13)):
        floor.fill(x, y, 0.4, 0.4)

    # An office with two doors, packing benches, and chargers along the east wall.
    floor.room(49, 37.5, 10, 6.5, wall=0.15)
    floor.fill(54, 37.5, 0.15, 6.5)
    floor.fill(48.85, 39, 0.15, 1.0, FREE)
    floor.fill(54, 42, 0.15, 1.0, FREE)
    for x, y in ((50.5, 42.4), (56, 39), (37, 41.5), (44, 41.5), (49, 8), (49, 11.5)):
        floor.rack(x, y, 2.4, 0.9)
    for y in np.arange(6, 14, 1.8):
        floor.fill(57.8, y, 1.2, 0.15)
    return floor


def warehouse_site() -> list[dict]:
    """Stations where the work is, and one zone of each kind."""
    stations = [(f"dock_{dock + 1}", 5.5 + 6 * dock, 3.0, "south") for dock in range(7)]
    for aisle, x in zip("abcde", np.arange(7.0, 26, 4.6), strict=True):
        for place, y in enumerate((18.5, 25.0, 33.0, 38.5)):
            stations.append((f"pick_{aisle}{place + 1}", x, y, None))
    for row, y in enumerate(np.arange(18.4, 30, 3.4)):
        stations += [(f"bulk_{row + 1}{end}", x, y, None) for end, x in (("w", 42), ("e", 52.5))]
    packing = ((38.2, 40.3, "north"), (45.2, 40.3, "north"), (50.2, 6.8, "north"))
    for bench, place in enumerate((*packing, (50.2, 13.6, "south"))):
        stations.append((f"pack_{bench + 1}", *place))
    for bay, y in enumerate(np.arange(6.975, 13, 1.8)):
        stations.append((f"charger_{bay + 1}", 57.9, y, "east"))
    stations += [(f"staging_{lane + 1}", 5.5 + 6 * lane, 11.0, None) for lane in range(4)]
    stations.append(("inspection", 31.0, 36.0, None))
    zones = (
        ((49, 37.5, 59, 44), {"kind": "keepout", "name": "office"}),
        ((35.5, 39.6, 47.5, 44), {"kind": "speed", "name": "packing", "max_speed": 0.3}),
        ((1, 16, 3.6, 27.5), {"kind": "one_way", "name": "west aisle", "direction": "north"}),
        ((44, 5, 47.5, 8), {"kind": "slippery", "name": "wash bay", "slip": 0.4}),
    )
    features = [
        ("Point", [round(x, 3), round(y, 3)], {"kind": "station", "name": name, "yaw": yaw})
        for name, x, y, yaw in stations
    ] + [
        ("Polygon", [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]], properties)
        for (x0, y0, x1, y1), properties in zones
    ]
    return [
        {
            "type": "Feature",
            "properties": {key: value for key, value in properties.items() if value},
            "geometry": {"type": shape, "coordinates": coordinates},
        }
        for shape, coordinates, properties in features
    ]


def save(folder: Path, name: str, pixels: np.ndarray, resolution: float) -> None:
    Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{name}.png", optimize=True)
    (folder / f"{name}.yaml").write_text(
        f"image: {name}.png\nmode: trinary\nresolution: {resolution}\norigin: [0.0, 0.0, 0.0]\n"
        "negate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    letters = np.array([list(row) for row in SMALL_WAREHOUSE.split()])
    save(folder, "small_warehouse", np.where(letters == "#", OCCUPIED, FREE), 1.0)
    large = warehouse()
    save(folder, "warehouse", large.pixels[::-1], large.resolution)
    lines = ",\n".join(map(json.dumps, warehouse_site()))
    (folder / "warehouse.geojson").write_text(
        f'{{"type": "FeatureCollection", "version": 1, "features": [\n{lines}\n]}}\n'
    )
