"""Fitted trees as flat arrays: growing them, predicting with them and looking inside them."""
