"""Encoding, seeds and arithmetic that several classifiers share."""
