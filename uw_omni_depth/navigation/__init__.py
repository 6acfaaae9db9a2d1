"""Depth in the forms that navigation takes."""
