"""The classifier contract, the registry, model files, and the built-in families."""
