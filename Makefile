# Every target sets up .venv first. With ROS sourced it uses that ROS; without, ROS comes from wheels.
SHELL := bash
PYTHON ?= python3
JOBS ?= $(shell nproc)
VENV := $(CURDIR)/.venv
READY := .venv/ready-$(or $(ROS_DISTRO),wheels)
PIP := .venv/bin/python -m pip --disable-pip-version-check install --quiet
COLCON := .venv/bin/python -m colcon --log-base .venv/log
export PATH := $(VENV)/bin:$(PATH)

ifdef ROS_DISTRO
# ROS's messages are compiled against the system's numpy, so pip must not replace it.
VENV_OPTIONS := --system-site-packages
ROS_PACKAGES = numpy==$(shell $(PYTHON) -c 'import numpy; print(numpy.__version__)')
WITH_INTERFACES :=
else
ROS_PACKAGES := -r requirements-ros.txt
INTERFACES := .venv/interfaces/built
WITH_INTERFACES := source .venv/interfaces/local_setup.bash &&
endif

.PHONY: setup demo lint test test-bounds benchmark soak soak-closed-loop clean

# Compiling takes seconds once the cache is full, so it needs no stamp.
setup: $(READY)
	.venv/bin/python -m rtdp_planner compile

# An environment that was made for another ROS is started afresh.
$(READY): setup.py requirements-dev.txt requirements-ros.txt
	$(if $(filter-out $@,$(wildcard .venv/ready-*)),rm -rf .venv)
	test -x .venv/bin/pip || $(PYTHON) -m venv $(VENV_OPTIONS) .venv
	$(PIP) -r requirements-dev.txt $(ROS_PACKAGES) --editable '.[test]'
	touch $@

.venv/interfaces/built: $(shell find test/ros/interfaces -type f) | $(READY)
	AMENT_PREFIX_PATH="$(VENV)" CMAKE_PREFIX_PATH="$(VENV)" $(COLCON) build \
		--base-paths test/ros/interfaces --build-base .venv/interfaces-build \
		--install-base .venv/interfaces --merge-install --event-handlers console_stderr- \
		--cmake-args -DBUILD_TESTING=OFF -DPython3_EXECUTABLE="$(VENV)/bin/python" \
		|| { cat .venv/log/latest_build/*/stderr.log; echo "This step needs g++ and Python's headers."; exit 1; }
	touch $@

demo: setup
	.venv/bin/python -m rtdp_planner.ros.demo --png out/demo.png
	.venv/bin/python -m rtdp_planner demo --png out/trip.png --animate out/demo.gif

lint: $(READY)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

test: lint setup $(INTERFACES)
	rm -rf build/rtdp_planner install/rtdp_planner
	$(COLCON) build --paths .
	$(WITH_INTERFACES) $(COLCON) test --paths . --event-handlers console_direct+ \
		--pytest-args ' --ignore=test/gazebo'
	.venv/bin/python test/count.py build/rtdp_planner/pytest.xml

# The same tests without ROS, with every index in every kernel checked.
test-bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 .venv/bin/python -m pytest --ignore=test/ros --ignore=test/gazebo

benchmark: setup
	$(PIP) -r requirements-benchmark.txt
	.venv/bin/python -m benchmarks $(if $(MAPS),"$(MAPS)")

soak: soak-closed-loop $(INTERFACES)
	$(WITH_INTERFACES) .venv/bin/python -m benchmarks.soak $(if $(GOALS),--goals $(GOALS))

soak-closed-loop: setup
	.venv/bin/python -m benchmarks.closed_loop_soak $(if $(MAPS),"$(MAPS)") \
		$(if $(TRIPS),--trips $(TRIPS)) --jobs $(JOBS)

clean:
	rm -rf .venv build install log out *.egg-info

-include gazebo.mk
