import os

import pytest

from test.scenes import boulder_scene

# Before any test starts DDS, which would otherwise multicast to the whole network.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(30 + os.getpid() % 60)
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def scene():
    return boulder_scene()


@pytest.fixture(scope="session")
def estimator():
    from uw_omni_depth.depth.estimator import DepthEstimator

    return DepthEstimator()
