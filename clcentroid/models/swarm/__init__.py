"""Nearest-centroid classifiers trained by particle swarms."""
