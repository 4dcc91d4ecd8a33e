"""Every guess about what a CSV file means. docs/reference/data.md states the rules."""

from clcentroid.data.formats.csv.guessing.layout import data_rows, guess_layout
from clcentroid.data.formats.csv.guessing.types import TypeGuesser

__all__ = ["TypeGuesser", "data_rows", "guess_layout"]
