"""Measured range from two cameras a known baseline apart."""
