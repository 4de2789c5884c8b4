"""Scores with intervals, and verdicts between models."""
