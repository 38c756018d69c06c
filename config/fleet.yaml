# The robots of fleet.launch.py. The simulator takes their size and their inertia from here too.
/**:
  ros__parameters:
    robot_radius: 0.3
    max_speed: 1.0
    max_acceleration: 1.0
    max_deceleration: 1.5
