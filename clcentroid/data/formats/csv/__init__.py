"""CSV and TSV: `reader` and `writer` are the ways in and out.

`layout` finds the table in the file, `cells` cuts its rows into text, and `columns` types that.
"""
