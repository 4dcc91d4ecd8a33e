"""Carrying on with new rows, when the earlier ones are gone."""
