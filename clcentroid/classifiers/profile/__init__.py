"""What the training rows looked like, attribute by attribute, and how other rows differ."""
