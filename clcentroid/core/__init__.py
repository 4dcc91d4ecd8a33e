"""The classifier contract: options, capabilities, the registry and model files."""
