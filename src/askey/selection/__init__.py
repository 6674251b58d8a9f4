"""Choosing kernels: grid search, the Auto estimators and comparison, on one fold engine."""
