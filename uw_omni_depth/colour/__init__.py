"""Takes the water out of a picture, by its range."""
