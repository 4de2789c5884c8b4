"""Splits, metrics, and the runner that fits any estimator on them."""
