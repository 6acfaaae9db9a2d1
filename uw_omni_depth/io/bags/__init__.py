"""Bags, with no ROS installed. Each storage is read in the order written, up to any damage."""
