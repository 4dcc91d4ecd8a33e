"""CSV and TSV: `reader` and `writer` are the ways in and out.

`cells` cuts rows into text and `columns` converts it. Both are told how, by `guessing`.
"""
