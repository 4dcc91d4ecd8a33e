"""Arithmetic and text that several classifiers share."""
