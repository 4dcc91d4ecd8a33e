"""Tables in files: `loading` and `saving` are the ways in and out."""
