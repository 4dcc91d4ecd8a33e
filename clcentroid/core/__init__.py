"""The Classifier base class, its options and capabilities, the registry, and model files."""
