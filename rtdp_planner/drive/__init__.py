"""Turning plans into velocities, without ROS."""
