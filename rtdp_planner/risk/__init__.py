"""What following a policy will take: time, bumps, and a limit on the chance of one."""
