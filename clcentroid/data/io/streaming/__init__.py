"""Tables larger than memory. docs/methods/readers.md describes the two passes."""
