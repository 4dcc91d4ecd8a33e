"""Our own nearest-centroid classifier. docs/algorithms.md describes the method."""
