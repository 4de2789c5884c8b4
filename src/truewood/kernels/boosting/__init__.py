"""Kernels for gradient boosting. `records.py` defines the terms, and `rounds.py` is the entry."""
