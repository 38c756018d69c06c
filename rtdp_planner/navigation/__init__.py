"""The parts of the navigator: its inputs, its planning thread and its rules."""
