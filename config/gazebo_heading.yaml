# A long robot in Gazebo, planned over position and heading. It takes its size from this file.
/**:
  ros__parameters:
    motion: heading
    footprint: "[[0.6, 0.3], [-0.6, 0.3], [-0.6, -0.3], [0.6, -0.3]]"
    allow_reverse: true
    drive: true
    # Gazebo publishes the true pose there, in the map frame.
    pose_source: odom
    require_scan: true
