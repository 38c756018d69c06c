"""Thirty RTDP trials across an empty 7x7 grid back up only the states on one route."""

from rtdp_planner import TabularMdp, solve

Cell = tuple[int, int]

START, GOAL = (0, 0), (6, 6)
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def successors(cell: Cell) -> dict:
    if cell == GOAL:
        return {}
    offers = {}
    for name, (down, right) in MOVES.items():
        after = min(max(cell[0] + down, 0), 6), min(max(cell[1] + right, 0), 6)
        offers[name] = [(1.0, after, 0.0 if after == GOAL else -1.0)]
    return offers


def minus_manhattan(cell: Cell) -> float:
    """Pessimistic by one, since the last step is free. RTDP may go wrong from such values."""
    return -(abs(cell[0] - GOAL[0]) + abs(cell[1] - GOAL[1]))


def main() -> None:
    mdp = TabularMdp.from_function(successors, START)
    solution = solve(mdp, "rtdp", start=START, initial=minus_manhattan, max_steps=30)
    print(f"V(start) = {solution.values[START]:g} after {solution.steps} trials")
    print(f"{solution.touched} of {len(mdp.states)} states were backed up:")
    for row in range(7):
        print(*("o" if (row, column) in solution.visited else "." for column in range(7)))


if __name__ == "__main__":
    main()
