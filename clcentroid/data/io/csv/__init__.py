"""CSV and TSV: `reader` and `writer` are the ways in and out."""
