"""A trained model, on the host. This defines what a model means, and needs no OpenCL."""
