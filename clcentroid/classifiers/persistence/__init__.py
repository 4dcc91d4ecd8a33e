"""Model files, as plain data. `contract` turns classifiers into such data, and back."""
