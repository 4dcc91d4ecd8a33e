"""A single column: its attribute, and its values as text."""
