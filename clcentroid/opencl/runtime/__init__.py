"""Finding, checking and choosing a device, and building and launching kernels on it."""
