"""Dynamic programming, one algorithm a file, written against the model interface."""
