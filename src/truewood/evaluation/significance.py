"""Intervals for scores and for differences of scores. docs/verdicts.md derives them."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from truewood.errors import InputError
from truewood.kernels.records import Floats


class Evidence(NamedTuple):
    """What is known of one model's score. The difference of two is evidence on their difference."""

    replicates: Floats  # a score per split, or jackknife pseudo-values for a single split
    class_effects: Floats  # each scaled so that their squares add up to a variance

    def minus(self, other: "Evidence") -> "Evidence":
        """Evidence on this score less another from the same splits."""
        return Evidence(
            self.replicates - other.replicates, self.class_effects - other.class_effects
        )


class Estimate(NamedTuple):
    """A mean, its 95% interval, and the two-sided p-value against a mean of zero."""

    mean: float
    low: float
    high: float
    p_value: float


def estimate(evidence: Evidence, overlap: float, inflation: float = 1.0) -> Estimate:
    """Nadeau and Bengio's corrected t interval, plus the variance that stratifying hides."""
    values = evidence.replicates[~np.isnan(evidence.replicates)]
    if (count := len(values)) < 2:
        raise InputError(
            "The metric is undefined on test rows that are too few or all alike. Choose another."
        )
    variance = (1 / count + overlap) * values.var(ddof=1) + (evidence.class_effects**2).sum()
    mean, error = float(values.mean()), float(np.sqrt(inflation * variance))
    reach = float(stdtrit(count - 1, 0.975)) * error
    p_value = float(2 * stdtr(count - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - reach, mean + reach, p_value)
