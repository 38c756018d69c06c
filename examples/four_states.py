"""RTDP's first three trials on four states, where a detour costs as much as the direct way."""

from rtdp_planner import TabularMdp, solve

TABLE = {
    "S0": {"risky": [(0.8, "S1", -1), (0.2, "S2", -1)], "safe": [(1.0, "S2", -1)]},
    "S1": {"go": [(1.0, "goal", -1)]},
    "S2": {"go": [(1.0, "goal", -1)]},
    "goal": {},
}


def main() -> None:
    mdp = TabularMdp.from_table(TABLE)
    solution = solve(mdp, "rtdp", start="S0", initial=0.0, max_steps=3, history="values")
    for trial in solution.history:
        print(f"after trial {trial.index}: {trial.values()}")


if __name__ == "__main__":
    main()
