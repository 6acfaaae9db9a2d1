import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

from test.nodes.harness import Vehicle


@pytest.fixture(scope="package", autouse=True)
def ros():
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def vehicle():
    with Vehicle() as vehicle:
        yield vehicle
