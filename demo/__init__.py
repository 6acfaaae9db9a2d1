"""`make demo`, and the example of a downstream node."""
