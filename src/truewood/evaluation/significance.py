"""Intervals for scores and for differences of scores. docs/verdicts.md derives them."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from truewood.errors import InputError
from truewood.kernels.records import Floats

_STRETCH, _STRETCH_OF_MAE = 2.0, 3.5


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
    """A t distribution for a mean."""

    mean: float
    error: float
    freedom: int

    @property
    def reach(self) -> float:
        """Half the width of the 95% interval."""
        return float(stdtrit(self.freedom, 0.975)) * self.error

    @property
    def p_value(self) -> float:
        """Two-sided, against a mean of zero."""
        if not self.error:
            return float(self.mean == 0)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))

    def mass_within(self, margin: float) -> float:
        """How much of the distribution lies within ± `margin` of zero."""
        if not self.error:
            return float(abs(self.mean) <= margin)
        below, above = stdtr(self.freedom, (np.array([-margin, margin]) - self.mean) / self.error)
        return float(above - below)


def estimate(evidence: Evidence, overlap: float, inflation: float = 1.0) -> Estimate:
    """Nadeau and Bengio's corrected t distribution, plus the variance that stratifying hides."""
    values = evidence.replicates[~np.isnan(evidence.replicates)]
    if (count := len(values)) < 2:
        raise InputError(
            "The metric is undefined on test rows that are too few or all alike. Choose another."
        )
    # Scaled first, so that no square overflows or vanishes.
    size = float(np.abs(values).max()) or 1.0
    variance = (1 / count + overlap) * (values / size).var(ddof=1)
    variance += ((evidence.class_effects / size) ** 2).sum()
    return Estimate(float(values.mean()), size * math.sqrt(inflation * variance), count - 1)


def holm(p_values: list[float]) -> list[float]:
    """Holm's adjusted p-values: under 5% for any true null in at most 5% of studies."""
    order = np.argsort(p_values, kind="stable")
    stepped = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(stepped), 1)[order.argsort()].tolist()


def skewness_of_mean(values: Floats) -> float:
    """The skewness of the values' mean. It nears ±1 as one value comes to outweigh the rest."""
    with np.errstate(all="ignore"):
        gaps = values - values.mean()
        gaps /= np.abs(gaps).max()
        return float(np.nan_to_num((gaps**3).sum() / (gaps**2).sum() ** 1.5))


def stretch(skewness: float, metric: str) -> float:
    """What an interval's reach is multiplied by, on a side to which the skewness points.

    A sample that happens to lack the tail's largest values has both too low a mean and too small
    a spread. The rates were fitted by simulation; absolute errors show less of the same tail.
    """
    return math.exp((_STRETCH_OF_MAE if metric == "mae" else _STRETCH) * max(skewness, 0))
