<?xml version="1.0"?>
<package format="3">
  <name>nav2_msgs</name>
  <version>0.0.0</version>
  <description>The part of nav2_msgs that the tests need, as in Lyrical; see distributions.py</description>
  <maintainer email="maintainers@users.noreply.rtdpplanner.example">rtdp_planner maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
