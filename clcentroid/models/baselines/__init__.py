"""Simple classifiers to compare with, and to be the base of others."""
