"""The Python end of the Weka package in tools/weka. Not part of the public interface.

Weka starts `python -m clcentroid.weka_bridge` and keeps it for all its folds and runs.
`process` takes over the pipes, `protocol` says what travels on them, and `service` answers.
"""
