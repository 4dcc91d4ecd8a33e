"""The contract between classifiers and their users: base classes, options and the registry."""
