"""Measurements behind docs/benchmarks/. Run `python -m tools.benchmark --help`."""
