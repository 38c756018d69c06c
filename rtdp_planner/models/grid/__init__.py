"""The `grid4` and `grid8` models, and the wave that solves them."""
