"""Competitive swarm optimisation (Cheng and Jin, 2015)."""

from collections.abc import Callable

import numpy as np

# How strongly a loser is also drawn toward the swarm's mean position.
_PHI = 0.1


def swarm_search(
    fitness: Callable[[np.ndarray], float], dimensions: int, *, particles: int, rounds: int, seed: int
) -> np.ndarray:
    """The fittest position found in the unit cube.

    Each round pairs the particles at random. Winners stay put, so only the losers are measured again.
    """
    random = np.random.default_rng(seed)
    positions = random.random((particles, dimensions))
    velocities = np.zeros_like(positions)
    fitnesses = np.array([fitness(position) for position in positions])
    for _ in range(rounds):
        mean = positions.mean(axis=0)
        for pair in random.permutation(particles)[: particles // 2 * 2].reshape(-1, 2):
            loser, winner = pair[np.argsort(fitnesses[pair])]
            r1, r2, r3 = random.random((3, dimensions))
            here = positions[loser]
            velocities[loser] = (
                r1 * velocities[loser] + r2 * (positions[winner] - here) + _PHI * r3 * (mean - here)
            )
            positions[loser] = np.clip(here + velocities[loser], 0, 1)
            fitnesses[loser] = fitness(positions[loser])
    return positions[fitnesses.argmax()]


def trial_count(particles: int, rounds: int) -> int:
    return particles + rounds * (particles // 2)
