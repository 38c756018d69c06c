"""Seeded random tables, and answers to them that owe nothing to the package."""

import importlib.util
from pathlib import Path

import numpy as np


def example(name):
    path = Path(__file__).resolve().parents[2] / "examples" / f"{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def random_table(seed, size, rewards=(-2.0, -0.1), prize=0.0, ends=True):
    """With `ends`, action 0 may lead to a lower state, and state 0 may finish."""
    random, table = np.random.default_rng(seed), {}
    for state in range(size):
        table[state] = {}
        for action in range(random.integers(1, 4)):
            count = random.integers(1, 4)
            successors = random.integers(size, size=count).tolist()
            if ends and action == 0:
                successors[0] = int(random.integers(state + 1)) - 1
            chances = random.dirichlet(np.full(count, 3.0))
            table[state][action] = [
                (chance, max(to, 0), random.uniform(*rewards) + prize * (to < 0), to < 0)
                for chance, to in zip(chances, successors, strict=True)
            ]
    return table


def policy_value(table, policy, discount):
    """By a dense linear solve. The policy gives an action or a dict of chances."""
    size = len(table)
    moves, rewards = np.zeros((size, size)), np.zeros(size)
    for state in table:
        mixture = policy[state] if isinstance(policy[state], dict) else {policy[state]: 1.0}
        for action, share in mixture.items():
            for chance, to, reward, done in table[state][action]:
                rewards[state] += share * chance * reward
                moves[state, to] += 0.0 if done else share * chance
    return np.linalg.solve(np.eye(size) - discount * moves, rewards)


def optimum(table, discount):
    """By Howard's iteration from action 0."""
    policy = dict.fromkeys(table, 0)
    while True:
        values, stable = policy_value(table, policy, discount), True
        for state, offers in table.items():
            worth = {
                action: sum(p * (r + discount * values[to] * (not done)) for p, to, r, done in rest)
                for action, rest in offers.items()
            }
            best = max(worth, key=worth.get)
            if worth[best] > worth[policy[state]] + 1e-11 * (1.0 + abs(worth[best])):
                policy[state], stable = best, False
        if stable:
            return values
