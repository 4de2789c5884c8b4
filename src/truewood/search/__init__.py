"""Searches over settings: of one estimator, or of whole blends within a budget."""
