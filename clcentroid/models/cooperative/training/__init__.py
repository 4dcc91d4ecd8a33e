"""Choosing and training a model. `learner` is the way in."""
