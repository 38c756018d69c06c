# A round robot in Gazebo. The simulated robot takes its size from this file.
/**:
  ros__parameters:
    motion: grid8
    robot_radius: 0.22
    drive: true
    # Gazebo publishes the true pose there, in the map frame.
    pose_source: odom
    require_scan: true
