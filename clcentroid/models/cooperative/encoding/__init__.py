"""From attributes to inputs: positions along knots, or among labels."""
