"""Choose among the models of a comparison, and allow for having chosen."""

from typing import NamedTuple

import numpy as np

from truewood.evaluation.comparison import BASELINE, Comparison

_DRAWS = 4000


class Choice(NamedTuple):
    """`optimism` is how much better the model's score looks for having been picked."""

    name: str
    optimism: float


def choose(comparison: Comparison) -> Choice:
    """The first model that cannot be told from the best, so they should come simplest first.

    It must also be within a standard error of the best score, or else a model that fails wildly on
    some splits would be saved by its own wide interval. The optimism is the mean error of the score
    that this rule picks, when the rule is run on scores redrawn from their joint distribution.
    """
    names = [name for name in comparison.records if name != BASELINE]
    means = comparison.judge.sign * np.array([comparison.estimate(name).mean for name in names])
    gaps = [[comparison.estimate(best, other) for other in names] for best in names]
    slack = np.minimum(
        [[gap.reach for gap in row] for row in gaps],
        [[comparison.estimate(name).error] for name in names],
    )

    def pick(scores: np.ndarray) -> np.ndarray:
        best = scores.argmax(axis=-1)
        return (scores >= scores.max(axis=-1, keepdims=True) - slack[best]).argmax(axis=-1)

    # Errors that all the models share change no choice, so those from the first's are enough.
    errors = np.array([[gap.error for gap in row] for row in gaps])
    size = errors.max() or 1.0
    squares = (errors / size) ** 2
    covariance = (squares[0][:, None] + squares[0] - squares) / 2
    half = np.random.default_rng(0).multivariate_normal(
        0 * means, covariance, _DRAWS, check_valid="ignore"
    )
    # Each draw comes with its mirror image, so a choice that never changes has no optimism at all.
    gains = [noise[np.arange(_DRAWS), pick(means + size * noise)] for noise in (half, -half)]
    return Choice(names[pick(means)], max(0.0, size * float(np.mean(gains[0] + gains[1])) / 2))
