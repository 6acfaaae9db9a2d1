"""Scores and baselines, for the command line and for training."""
