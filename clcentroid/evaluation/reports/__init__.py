"""Test results as text, in Weka's layout."""
