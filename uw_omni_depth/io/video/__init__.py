"""Compressed video, from files and from topics, on one decoder."""
