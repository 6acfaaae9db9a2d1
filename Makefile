PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready-$(or $(ROS_DISTRO),no-ros)

# DDS multicasts to the whole network unless told otherwise. Humble has the older switch.
ifeq ($(ROS_DISTRO),humble)
export ROS_LOCALHOST_ONLY := 1
endif
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
export HF_HUB_DISABLE_TELEMETRY := 1
# A sourced ROS brings pytest plugins that today's pytest refuses.
export PYTEST_DISABLE_PLUGIN_AUTOLOAD := 1

.PHONY: demo test setup

demo: $(READY)
	$(BIN)/python -m demo.replay_dive

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

setup: $(READY)

$(READY): setup.py constraints.txt $(wildcard requirements*.txt) tools/make_venv.sh
	PYTHON=$(PYTHON) bash tools/make_venv.sh
	touch $@
