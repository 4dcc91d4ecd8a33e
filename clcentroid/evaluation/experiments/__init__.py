"""Weka's Experimenter: `compare` makes the runs, keeps a `store`, and gives a `comparison`."""
