# Every parameter of the planner node, at its default. Copy this file and edit the copy.
# /** matches the node in any namespace.
/**:
  ros__parameters:

    # ---- Model and solver ----
    # auto is vi up to vi_max_states reachable states, and brtdp above (one of auto, rtdp, lrtdp,
    # brtdp, vi, pi, mpi, prioritized)
    solver: "auto"
    # The most reachable states for which auto picks vi (a whole number from 0 to 1e+08)
    vi_max_states: 10000
    # The values that a solver starts from (one of wave, distance, zero)
    heuristic: "wave"
    # Solved means upper - lower <= tolerance x lower at the robot (a number from 1e-08 to 1)
    tolerance: 0.01
    # Evaluation sweeps in each round of mpi: 0 is vi, many is pi (a whole number from 0 to 100000)
    evaluation_sweeps: 10
    # Seeds the trials' random slips (a whole number from 0 to 2.14748e+09)
    seed: 0
    # The moves that the robot has (one of grid8, grid4, heading)
    motion: "grid8"
    # The chance that a move goes in a neighbouring direction (a number from 0 to 0.9)
    slip: 0.2
    # The extra cost of a slip into a blocked cell (a number from 0 to 1000 m)
    bump_cost: 2.0
    # The most chance of a bump that a trip may carry; 1 is no limit (a number from 0 to 1)
    max_bump_probability: 1.0
    # The extra cost per metre right beside blocked cells (a number from 0 to 100)
    clearance_weight: 1.0
    # How far beyond robot_radius the clearance cost reaches (a number from 0 to 5 m)
    clearance_distance: 0.5
    # Cells this near an obstacle are blocked (a number from 0 to 5 m)
    robot_radius: 0.22
    # The robot's outline, [[x, y], ...] with x forward; it replaces robot_radius
    footprint: ""
    # Room kept all round the footprint (a number from 0 to 1 m)
    footprint_padding: 0.03
    # With heading, the robot may drive backward
    allow_reverse: false
    # With heading, the tightest turn of a car-like robot's centre; 0 turns on the spot (a number
    # from 0 to 10 m)
    min_turning_radius: 0.0
    # What a metre backward costs a car-like robot (a number from 1 to 100 m)
    reverse_weight: 1.1
    # What a change of direction costs a car-like robot (a number from 0.05 to 100 m)
    cusp_cost: 0.5
    # With heading, the share of max_speed at which a move is too slow to slip (a number from 0.05
    # to 1)
    slow_speed: 0.5
    # How near the goal's yaw the robot ends (a number from 0.005 to 3.15 rad)
    yaw_tolerance: 0.1
    # Cells this near the goal end the trip (a number from 0 to 5 m)
    goal_tolerance: 0.1
    # A goal that is blocked or cut off moves to the nearest reachable place this near it (a number
    # from 0 to 10 m)
    goal_search_radius: 0.0
    # The longest way out of inflation or a keepout zone that the robot may take (a number from 0 to
    # 20 m)
    escape_distance: 2.0
    # Treat unknown cells as free
    allow_unknown: false
    # With allow_unknown, the cost of a metre of unknown cells (a number from 1 to 100)
    unknown_weight: 1.0
    # The planning cell size; 0 is the map's own (a number from 0 to 10 m)
    resolution: 0.0
    # GeoJSON file of stations and zones
    site_file: ""
    # Map YAML of zones that the robot stays out of
    keepout_mask: ""
    # Map YAML of speed limits
    speed_mask: ""
    # Whether speed limits are in percent of max_speed, or in m/s (one of percent, absolute)
    speed_mask_type: "percent"
    # A speed limit is base + multiplier x mask value (a number from -1000 to 1000)
    speed_mask_base: 100.0
    # See speed_mask_base (a number from -1000 to 1000)
    speed_mask_multiplier: -1.0
    # Map YAML of one-way aisles
    lane_mask: ""
    # Map YAML of slip in percent, where it differs from slip
    slip_mask: ""
    # The robot's top speed (a number from 0.01 to 10 m/s)
    max_speed: 0.5
    # The robot's top turning speed (a number from 0.01 to 20 rad/s)
    max_turn_rate: 1.5

    # ---- Node ----
    # The robot stops once any laser or cloud has said nothing for this long; 0 is never (a number
    # from 0 to 86400 s)
    scan_timeout: 1.0
    # Echoes from further away mark nothing (a number from 0.1 to 100 m)
    obstacle_range: 5.0
    # A cloud's points below this are floor (a number from -10 to 100 m)
    min_obstacle_height: 0.05
    # The robot passes under a cloud's points above this (a number from -10 to 100 m)
    max_obstacle_height: 2.0
    # Echoes this near a mapped obstacle mark nothing (a number from 0 to 0.5 m)
    wall_tolerance: 0.075
    # Movers are found this far from a sensor; 0 leaves tracking to your own tracker (a number from
    # 0 to 30 m)
    tracking_range: 8.0
    # The least radius of a tracked mover, since a low laser sees only a person's legs (a number
    # from 0 to 2 m)
    mover_radius: 0.25
    # Who this robot is to the others; without it, the node uses its namespace
    robot_name: ""
    # The topic on which robots share their intents, such as /fleet; one for each floor
    fleet_topic: ""
    # Choose velocities, and publish them on cmd_vel
    drive: false
    # How often an action is published (a number from 0.1 to 1000 Hz)
    rate: 20.0
    # How long the solver runs before it reports, and takes in new poses and obstacles (a number
    # from 0.001 to 60 s)
    solve_time: 0.025
    # The robot stops once its pose is this old (a number from 0.01 to 86400 s)
    pose_timeout: 0.5
    # The robot stops after this long without a map or a patch; 0 is never (a number from 0 to 86400
    # s)
    map_timeout: 0.0
    # The robot stops after this long without a costmap or a patch; 0 goes by its usual rate (a
    # number from 0 to 86400 s)
    costmap_timeout: 0.0
    # With drive, the robot moves only while a laser, a cloud or a costmap is live
    require_scan: true
    # An obstacle out of sight for this long no longer turns a new goal's route away (a number from
    # 0.1 to 86400 s)
    obstacle_lifetime: 30.0
    # A goal fails after this long waiting for a route, a pose or a sensor; 0 is never (a number
    # from 0 to 86400 s)
    wait_timeout: 120.0
    # The file that keeps where the site gets blocked, and for how long, between runs
    blockage_file: ""
    # Learn slip, and where it is worse, from the robot's own moves
    adapt: false
    # With adapt, the map YAML that the slip mask is saved to
    adapted_mask: ""
    # How often at most grids, markers, the route and the risk are rebuilt during a trip (a number
    # from 0.01 to 30 Hz)
    display_rate: 1.0
    # A pause after each sweep or trial for a new goal, to watch the solve in RViz (a number from 0
    # to 60 s)
    step_delay: 0.0
    # Also serve is_path_valid, speed_limit and the global costmap, as Nav2's server does
    replace_planner_server: false
    # Publish the whole global costmap on each change; false publishes patches
    always_send_full_costmap: true
    # compute_path_through_poses ends at the last pose that it can reach, and succeeds
    allow_partial_planning: false
    # A costmap filter's info topic that sets keepout_topic
    keepout_info_topic: ""
    # A costmap filter's info topic that sets speed_topic, and what the mask's values mean
    speed_info_topic: ""
    # A map YAML; without it the node waits for the map topic
    map: ""
    # Configure and activate without a lifecycle manager
    autostart: true
    # TF, or the topic that gives the robot's pose (one of tf, odom, pose)
    pose_source: "tf"
    # The frame of the map, and of all that is published
    map_frame: "map"
    # The robot's frame
    base_frame: "base_link"
    # A yaw in the origin of a map or mask is applied by RViz and ignored by AMCL. With none, such a
    # map or mask is refused (one of none, apply, ignore)
    origin_yaw: "none"
    # LaserScan topics, with spaces between, which must all be live; without it, scan is read
    scan_topics: ""
    # PointCloud2 topics, with spaces between, which must all be live
    cloud_topics: ""
    # A PointCloud2 topic from your own tracker, with the fields x, y, vx, vy and radius
    tracks_topic: ""
    # A topic that gives the keepout mask, in place of a file
    keepout_topic: ""
    # A topic that gives the speed mask, in place of a file
    speed_topic: ""
    # A topic that gives the lane mask, in place of a file
    lane_topic: ""
    # A topic that gives the slip mask, in place of a file
    slip_topic: ""
    # cmd_vel is TwistStamped instead of Twist
    enable_stamped_cmd_vel: false
    # Keep publishing zero velocity without a goal, unless another node publishes cmd_vel
    idle_cmd_vel: true
    # Take goals from topics and navigate_to_pose; false leaves them to bt_navigator
    navigate: true
    # How long the robot stands at each stop of a tour (a number from 0 to 86400 s)
    dwell_time: 0.0
    # The names, separated by spaces, that path requests may ask for
    planner_id: "GridBased"
    # The longest solve for each pose of a path request (a number from 0.001 to 3600 s)
    path_timeout: 5.0
    # About the most arrows that show the policy (a whole number from 1 to 40000)
    arrow_count: 1500

    # ---- Driving ----
    # Whether the base can also move sideways (one of differential, omnidirectional)
    kinematics: "differential"
    # How fast the robot gains speed (a number from 0.01 to 20 m/s^2)
    max_acceleration: 0.5
    # How hard the robot can brake when loaded (a number from 0.05 to 20 m/s^2, of either sign)
    max_deceleration: 1.0
    # How fast the turning speed changes (a number from 0.05 to 50 rad/s^2)
    max_turn_acceleration: 3.0
    # With min_turning_radius, how long steering takes from straight ahead to full lock (a number
    # from 0.05 to 10 s)
    steering_time: 1.0
    # The delay from a command to the wheels obeying it (a number from 0 to 2 s)
    reaction_time: 0.1
    # Over how long a way the steering smooths the steps of the grid (a number from 0.05 to 5 m)
    lookahead: 1.0
    # The speed right beside an obstacle, and when leaving inflation or a keepout zone (a number
    # from 0.01 to 10 m/s)
    creep_speed: 0.1
    # A longer detour round a sensed obstacle is weighed against waiting; 0 never waits (a number
    # from 0 to 100 m)
    route_hysteresis: 0.5
    # The most backups that RTDP makes to choose one velocity (a whole number from 1 to 100000)
    control_backups: 4000
    # Turn to the goal's yaw on arrival
    final_heading: true
