"""Our own nearest-centroid classifier. docs/methods/cooperative.md describes the method."""
