"""Measurements behind docs/benchmarks.md. Run `python -m tools.benchmark --help`."""
