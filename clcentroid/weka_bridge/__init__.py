"""The Python end of the Weka package in tools/weka. Not part of the public interface."""
