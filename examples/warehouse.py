"""Classic dynamic programming on a slippery 12x9 warehouse floor with a charging dock."""

from rtdp_planner import TabularMdp, back_up, evaluate_policy, improve_policy, solve

Cell = tuple[int, int]

FLOOR = [
    "S...........",
    ".##.##.##.#.",
    ".##.##.##.#.",
    "............",
    "............",
    ".##.##.##.#.",
    ".##.##.##.#.",
    "............",
    "...........D",
]
START, DOCK = (0, 0), (8, 11)
MOVES = {"^": (-1, 0), ">": (0, 1), "v": (1, 0), "<": (0, -1)}
SLIP, DISCOUNT = 0.2, 0.95


def outcome(cell: Cell, down: int, right: int) -> tuple[Cell, float]:
    row, column = cell[0] + down, cell[1] + right
    if not (0 <= row < len(FLOOR) and 0 <= column < len(FLOOR[0])):
        return cell, -1.0
    if FLOOR[row][column] == "#":
        return cell, -10.0
    return (row, column), 25.0 if (row, column) == DOCK else -1.0


def successors(cell: Cell) -> dict:
    if cell == DOCK:
        return {}
    return {
        arrow: [
            (1 - SLIP, *outcome(cell, down, right)),
            (SLIP / 2, *outcome(cell, right, down)),
            (SLIP / 2, *outcome(cell, -right, -down)),
        ]
        for arrow, (down, right) in MOVES.items()
    }


def main() -> None:
    mdp = TabularMdp.from_function(successors, START, DISCOUNT)

    wandering = {cell: dict.fromkeys(MOVES, 0.25) for cell in mdp.states}
    for method in ("iterative", "exact"):
        values = evaluate_policy(mdp, wandering, method).values
        print(f"moving at random, {method}: V(start) = {values[START]:.4f}")
    better = evaluate_policy(mdp, improve_policy(mdp, values)).values
    print(f"after one improvement: V(start) = {better[START]:.4f}")

    print("\nvalue iteration: sweep, largest change, the most that the greedy policy can lose")
    for sweep in solve(mdp, "vi", history=True).history[::5]:
        print(f"{sweep.index:5} {sweep.change:10.2e} {sweep.bound:10.2e}")

    runs = {name: solve(mdp, name) for name in ("vi", "pi", "prioritized")}
    for dial in (1, 5, 50):
        runs[f"mpi, dial at {dial}"] = solve(mdp, "mpi", evaluation_sweeps=dial)
    print("\nsolver              steps  backups  V(start)")
    for name, run in runs.items():
        print(f"{name:18} {run.steps:6} {run.backups:8} {run.values[START]:9.4f}")
    values = back_up(mdp, 0.0, sorted(mdp.states, reverse=True) * 40)
    print(f"40 passes in an order of our own: V(start) = {values[START]:.4f}\n")

    policy = runs["pi"].policy
    for row, line in enumerate(FLOOR):
        print(*(policy.get((row, column)) or mark for column, mark in enumerate(line)))


if __name__ == "__main__":
    main()
