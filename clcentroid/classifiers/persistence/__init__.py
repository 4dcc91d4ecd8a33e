"""Trained classifiers in files."""
