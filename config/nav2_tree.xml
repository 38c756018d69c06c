<!--
  Replans twice a second and follows the path. After a failure it waits for the way to clear,
  for up to a minute. It uses none of the global costmap's services, which go with Nav2's
  planner server.
-->
<root BTCPP_format="4" main_tree_to_execute="RtdpNavigation">
  <BehaviorTree ID="RtdpNavigation">
    <RecoveryNode name="WaitOutBlockages" number_of_retries="30">
      <PipelineSequence name="PlanAndFollow">
        <RateController hz="2.0">
          <ComputePathToPose goal="{goal}" path="{path}" planner_id="GridBased"/>
        </RateController>
        <FollowPath path="{path}" controller_id="FollowPath"/>
      </PipelineSequence>
      <Wait wait_duration="2"/>
    </RecoveryNode>
  </BehaviorTree>
</root>
