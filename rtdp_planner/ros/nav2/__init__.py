"""What Nav2 expects of a planner server and of a navigator."""
