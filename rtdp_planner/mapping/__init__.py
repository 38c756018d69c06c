"""Occupancy maps, frames, files, inflation and masks."""
