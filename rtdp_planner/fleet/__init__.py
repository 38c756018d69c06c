"""Robots that share a floor: what they tell each other, and who goes first."""
