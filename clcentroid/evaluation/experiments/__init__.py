"""Weka's Experimenter: classifiers × data sets × splits.

`compare` lays out the `runs`, keeps their results in a `store`, and returns a `comparison`, which
marks `significance` and prints through `formats`.
"""
