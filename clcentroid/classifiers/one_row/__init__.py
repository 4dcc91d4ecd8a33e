"""Predicting a single row from a dict, in microseconds, by following a model's description."""
