# A tugger that steers like a car. Start from this file for your own; it also sizes Gazebo's robot.
/**:
  ros__parameters:
    motion: heading
    # base_link must be the middle of the axle that does not steer. The footprint is round it.
    footprint: "[[0.9, 0.3], [-0.25, 0.3], [-0.25, -0.3], [0.9, -0.3]]"
    # Of that point, at full lock: the wheelbase / tan(the largest steering angle).
    min_turning_radius: 0.9
    # Seconds from straight ahead to full lock.
    steering_time: 1.0
    # Set this to false if it tows a trailer.
    allow_reverse: true
    max_speed: 1.0
    drive: true
    # Gazebo publishes the true pose there, in the map frame.
    pose_source: odom
    require_scan: true
