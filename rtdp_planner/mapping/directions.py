"""The eight directions, counter-clockwise along the grid's axes: east is +column, north +row."""

NAMES = ("east", "north_east", "north", "north_west", "west", "south_west", "south", "south_east")

STEPS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
"""The change in (row, column) for each direction."""
