"""Weka's folds, measures and reports."""
