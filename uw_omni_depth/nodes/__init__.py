"""Thin rclpy shells, and the only place that imports ROS."""
