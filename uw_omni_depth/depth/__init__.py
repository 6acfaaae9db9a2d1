"""A picture in, range out."""
