"""Prints the tables in docs/performance.md. Run `python -m benchmarks --help`."""
