# `make test-gazebo`: the planner node drives a robot in Gazebo Harmonic, headless.
GAZEBO ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rtdp_planner/gazebo
GAZEBO_PACKAGES := python=3.11 gz-sim8 gz-transport14-python gz-msgs11-python

.PHONY: gazebo test-gazebo

# conda-forge has Python bindings only for the next release's messages. They talk to Harmonic,
# but their descriptors clash with its own, which fills the log with protobuf errors.
gazebo:
	@test -f "$(GAZEBO)/ready" || { \
		command -v micromamba >/dev/null \
			|| { echo "Gazebo is installed with micromamba; put that on PATH first."; exit 1; }; \
		echo "Installing Gazebo in $(GAZEBO), which takes 3 GB"; \
		micromamba create --yes --quiet --prefix "$(GAZEBO)" \
			--override-channels --channel conda-forge $(GAZEBO_PACKAGES) \
		&& rm -f "$(GAZEBO)/share/gz/protos/gz-msgs11.gz_desc" && touch "$(GAZEBO)/ready"; }

test-gazebo: setup gazebo
	RTDP_PLANNER_GAZEBO="$(GAZEBO)" .venv/bin/python -m pytest test/gazebo --capture=no $(ARGS)
