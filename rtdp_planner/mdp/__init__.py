"""The model interface, the Bellman backup, tabular models and numba options."""
