"""Makes the weights: a reef renderer, a water model, a teacher and a trainer."""
