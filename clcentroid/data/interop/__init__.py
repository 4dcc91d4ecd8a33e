"""Attributes and columns to and from other libraries' objects."""
