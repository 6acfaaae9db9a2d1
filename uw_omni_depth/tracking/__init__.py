"""All that is remembered from frame to frame: steadiness, scale and which way is up."""
