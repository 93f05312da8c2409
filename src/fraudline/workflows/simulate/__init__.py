"""Seeded, made-up card traffic with fraud in it."""

from fraudline.workflows.simulate.traffic import simulate

__all__ = ["simulate"]
