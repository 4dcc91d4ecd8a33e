"""Tables larger than memory. docs/methods/readers.md describes the two passes.

`spooling` copies a file's rows to a `row_file`, and `blocks` shuffles and serves them.
"""
