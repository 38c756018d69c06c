"""Motion models over a map, and their heuristics."""
