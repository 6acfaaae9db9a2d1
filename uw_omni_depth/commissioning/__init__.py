"""Learns a camera's lenses, and where its vehicle is in view, from footage."""
