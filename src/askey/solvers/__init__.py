"""Solvers: arrays in, a named result out. They know nothing of labels or estimators."""
