"""Pictures of maps, values, policies, trips and convergence. None needs a display."""
