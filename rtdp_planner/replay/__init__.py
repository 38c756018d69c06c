"""Running a recording through the navigator, to show why the robot slowed or stopped."""
