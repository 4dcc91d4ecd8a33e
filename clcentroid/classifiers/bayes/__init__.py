"""Naive Bayes, as Weka's is observed to behave."""
