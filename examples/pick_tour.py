"""Order a pick tour on the bundled site by driving time. It needs `pip install 'pyvrp==0.14.*'`."""

import numpy as np
from pyvrp import Model
from pyvrp.stop import MaxIterations

from rtdp_planner import Navigator, load_map
from rtdp_planner.mapping.bundled import bundled_map, bundled_site

HOME = "pack_1"
PICKS = ["pick_e4", "pick_a1", "bulk_3w", "pick_c2", "pick_a4", "bulk_1e", "pick_d1", "pick_b3"]


def quickest_order(seconds: np.ndarray) -> list[int]:
    """A round trip from station 0. Lanes and turns make the times differ with the direction."""
    model = Model()
    places = [model.add_location(0, 0) for _ in seconds]
    model.add_depot(places[0])
    for place in places[1:]:
        model.add_client(place)
    model.add_vehicle_type(1)
    for start, goal in np.argwhere(np.isfinite(seconds)):
        model.add_edge(places[start], places[goal], round(100 * seconds[start, goal]))
    (route,) = model.solve(MaxIterations(500), display=False).best.routes()
    return [0, *(stop.idx + 1 for stop in route if stop.is_client()), 0]


def main() -> None:
    navigator = Navigator(load_map(bundled_map()), site_file=str(bundled_site()), max_speed=1.2)
    stations = [HOME, *PICKS]
    seconds = navigator.planner.travel_times(stations, stations)
    for label, order in (
        ("as listed", [*range(len(stations)), 0]),
        ("quickest", quickest_order(seconds)),
    ):
        names = [stations[index] for index in order]
        print(f"{label}: {seconds[order[:-1], order[1:]].sum():.0f} s by {', '.join(names)}")
    navigator.visit(names[1:], dwell=5.0)  # from here on, call navigator.step to drive it


if __name__ == "__main__":
    main()
