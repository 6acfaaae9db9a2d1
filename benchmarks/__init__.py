"""Timings. They are never tests: speed depends on the machine."""
