"""Tables in memory and in files. Nothing here knows about classifiers or devices.

Imports run one way: `io` → `table` → `interop` → `columns`.
"""
