"""`python -m rtdp_planner` is the `rtdp-planner` command."""

import sys

from rtdp_planner.cli.main import main

sys.exit(main())
