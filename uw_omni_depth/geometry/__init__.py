"""The conventions of the sphere, camera projections and clouds."""
