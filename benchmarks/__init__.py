"""Benchmarks beside the peers. Run `python -m benchmarks DATA_FOLDER [SUITE[:CASE,...] ...]`."""
