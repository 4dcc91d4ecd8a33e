"""One centroid per class (Cresswell-Miley, section 3.2)."""

from clcentroid.models.swarm.classifier import SwarmClassifier


class Single(SwarmClassifier):
    """One centroid per class, placed by a particle swarm for training accuracy."""
