"""Large, slow models that label real pictures for the on-board network to learn from."""
