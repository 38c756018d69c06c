"""Simulated robots and worlds."""
