"""Benchmarks of evalkit beside its peers, and the simulator that makes the sample data."""
