"""The `heading` model: a robot with a footprint, over position and 16 headings."""
