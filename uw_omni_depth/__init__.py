"""Depth all around an underwater robot, from one 360° camera."""

__version__ = "0.1.0"
