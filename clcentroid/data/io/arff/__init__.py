"""Weka's ARFF format: `reader` and `writer` are the ways in and out."""
