"""Measuring slip from what a robot was told to do and where it went."""
