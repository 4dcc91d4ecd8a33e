"""Classifiers that scikit-learn trains."""
