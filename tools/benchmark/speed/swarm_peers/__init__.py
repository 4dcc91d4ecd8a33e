"""Other implementations of the swarm of `single`, to time ours against.

Each has `fit(points, classes, particles, iterations)`, which returns a centroid for each class.
"""

INERTIA, PULL = 0.7968, 1.4962
