"""A downstream node: logs how much of the view is open water, and where the nearest thing is."""

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.node import Node
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points_numpy


class NearestObstacle(Node):
    def __init__(self) -> None:
        super().__init__("nearest_obstacle")
        self.create_subscription(Image, "depth/image", self.on_depth, 2)
        self.create_subscription(PointCloud2, "depth/points", self.on_cloud, 2)

    def on_depth(self, message: Image) -> None:
        ranges = CvBridge().imgmsg_to_cv2(message)  # +Inf is open water; NaN is unknown, not clear
        self.get_logger().info(f"open water in {np.isposinf(ranges).mean():.0%} of the pixels")

    def on_cloud(self, message: PointCloud2) -> None:
        if message.width:
            points = read_points_numpy(message, field_names=["x", "y", "z"])
            right, down, ahead = points[np.linalg.norm(points, axis=1).argmin()]
            self.get_logger().info(
                f"nearest: {ahead:.2f} ahead, {right:.2f} right, {down:.2f} down"
            )


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(NearestObstacle())
