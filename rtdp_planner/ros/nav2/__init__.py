"""The node as Nav2's planner server, and with `drive` as its navigator."""
