"""Thin command-line shells. They need no ROS."""
