"""RTDP on a model that is not a grid: a car with position and velocity, on a slippery track.

The problem is that of Barto, Bradtke and Singh (1995), on a track of our own. Each step costs 1.
The car changes its velocity by at most 1 along each axis, which fails one time in ten, and
leaving the track sends it back to the start.
"""

from itertools import product

from rtdp_planner import TabularMdp, solve

Car = tuple[int, int, int, int]

TRACK = [
    "######.....................#####",
    "###...........................##",
    "#..............................#",
    "................................",
    "..........############..........",
    "........################........",
    ".......##################.......",
    ".......##################.......",
    ".......##################.......",
    ".......##################.......",
    ".......##################.......",
    ".......##################FFFFFFF",
]
START: Car = (11, 3, 0, 0)
SKID = 0.1


def drive(row: int, column: int, down: int, right: int) -> Car | str:
    ticks = max(abs(down), abs(right))
    for tick in range(1, ticks + 1):
        y, x = row + round(down * tick / ticks), column + round(right * tick / ticks)
        if not (0 <= y < len(TRACK) and 0 <= x < len(TRACK[0])) or TRACK[y][x] == "#":
            return START
        if TRACK[y][x] == "F":
            return "finished"
    return row + down, column + right, down, right


def successors(car: Car | str) -> dict:
    if isinstance(car, str):
        return {}
    row, column, down, right = car
    skid = (SKID, drive(*car), 1.0)
    return {
        push: [(1 - SKID, drive(row, column, down + push[0], right + push[1]), 1.0), skid]
        for push in product((-1, 0, 1), repeat=2)
    }


def main() -> None:
    mdp = TabularMdp.from_function(successors, START, costs=True)
    print(f"{mdp}\n\nsolver  expected steps  touched  backups")
    for name in ("vi", "rtdp", "brtdp", "lrtdp"):
        run = solve(mdp, name, tolerance=1e-3, start=START)
        print(f"{name:6} {run.values[START]:15.3f} {run.touched:8} {run.backups:8}")

    picture, car = [list(line) for line in TRACK], START
    while car != "finished":
        picture[car[0]][car[1]] = "o"
        car = successors(car)[run.policy[car]][0][1]
    print("\nThe lap if the car never skids:", *map("".join, picture), sep="\n")


if __name__ == "__main__":
    main()
