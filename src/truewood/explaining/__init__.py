"""What a fitted estimator has learned, and where it errs, in the terms of its table."""
