"""Reading CSV and TSV: `reader` is the way in."""
