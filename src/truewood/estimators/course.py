"""The rows of one boosting fit, as kernels see them, and runs of boosting on those rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from truewood.clock import is_hurried
from truewood.errors import InputError
from truewood.estimators.answer_bins import sample_of
from truewood.estimators.base import Fitted, tree_seeds
from truewood.estimators.objectives import Objective, weighted_quantile
from truewood.estimators.training import Training
from truewood.estimators.validation import Validation
from truewood.kernels.boosting.records import Bins, Plan
from truewood.kernels.records import Floats, Seeds, Singles
from truewood.tables.binning import encode_bins
from truewood.tables.matrix import Matrix
from truewood.threads import check_halt, thread_count
from truewood.trees.arrays import Trees
from truewood.trees.booster import Booster, per_row
from truewood.trees.predictor import sum_predictions

_CELLS_PER_CALL = 1 << 27
"""Between calls of the kernel there is a chance to show progress, and to be interrupted."""
_MOST_ROUNDS_PER_CALL, _ROUNDS_PER_LOOK = 256, 10
_LIGHTEST = 1e-20
_NEGLIGIBLE = 1e-8
"""A fall in held-out loss of this share of its first value is no reason to go on."""


class Patience(NamedTuple):
    """Stop when so many rounds, and a share of those up to the best, have brought no new best."""

    rounds: int
    share: float = 0.0


class Outcome(NamedTuple):
    """Trees on the scale of the target, and the mean loss after each of their rounds."""

    trees: Trees
    train_loss: Floats
    validation_loss: Floats  # empty if no rows were held out; goes on past the rounds kept
    held_out_total: float  # at the last round kept, on the kernels' scale
    shift: float  # what would make a predicted quantile hold on the held-out rows
    moves: Floats | None  # (rows, planes): what the trees add to a sample of the training rows


def _best_round(held_out: Floats) -> int:
    """The first round, counting from 1, that is as good as any."""
    losses = np.nan_to_num(held_out[1:], nan=np.inf)
    return 1 + int(np.argmax(losses <= losses.min() + _NEGLIGIBLE * abs(held_out[0])))


@dataclass(frozen=True)
class Course:
    """The training rows, and after them any that were given for validation."""

    bins: Bins
    objective: Objective
    targets: Floats
    weights: Singles  # negated for the rows given for validation
    scores: Floats
    done: int  # rounds that a warm start has behind it
    seed: int

    @classmethod
    def lay_out(
        cls,
        training: Training,
        matrix: Matrix,
        validation: Validation | None,
        objective: Objective,
        earlier: Fitted | None,
        most_bins: int,
        seed: int,
    ) -> "Course":
        """Bin the features, and start from the intercept or from where an `earlier` fit ended."""
        numbers, own, matrices = [training.numbers[0]], training.mean_one_weights, [matrix]
        weights = [
            np.broadcast_to(1.0, len(numbers[0])) if own is None else np.maximum(own, _LIGHTEST)
        ]
        if validation:
            numbers.append(validation.numbers)
            weights.append(-validation.weights)
            matrices.append(validation.matrix)
        scores, done = objective.start, 0
        if earlier:
            sums = np.concatenate([sum_predictions(earlier.trees, part, None) for part in matrices])
            shift = earlier.extras["intercept_"] - objective.intercept
            scores, done = (
                scores + (sums + shift) / objective.score_unit,
                len(earlier.extras["train_loss_"]),
            )
        bins = encode_bins(matrices, most_bins, thread_count(None))
        targets = per_row(bins, np.float64, *map(objective.scaled, numbers))
        return cls(
            bins, objective, targets, per_row(bins, np.float32, *weights), scores, done, seed
        )

    def run(
        self,
        plan: Plan,
        rounds: int,
        progress: Callable[[int], None],
        patience: Patience | None = None,
        folds: Sequence[Singles] = (),
    ) -> Outcome:
        """Boost for `rounds`, or keep the best round once `patience` runs out.

        Each of `folds` stands in for `weights`, in a run of its own. The runs advance together and
        are judged on their total held-out loss, and the trees of the first are returned.
        """
        folds, threads = folds or [self.weights], thread_count(None) if len(folds) < 2 else 1
        boosters = [
            Booster(self.bins, plan, self.targets, own, self.scores, threads) for own in folds
        ]
        first, best = boosters[0], 0
        cells = self.bins.by_column.size * first.trees_per_round * max(1, plan.max_leaves // 64)
        batch = max(
            1,
            min(_CELLS_PER_CALL // cells, _ROUNDS_PER_LOOK if patience else _MOST_ROUNDS_PER_CALL),
        )
        with first.helped():
            while (so_far := first.rounds) < rounds:
                seeds = round_seeds(self.seed, self.done + so_far, min(batch, rounds - so_far))
                for booster in boosters:
                    booster.run(seeds, self.done + so_far)
                check_halt()
                progress(len(seeds))
                totals = np.sum([booster.losses for booster in boosters], axis=0)
                if not np.isfinite(totals[-1, 0]):
                    raise InputError(f"Boosting diverged with learning_rate={plan.rate}. Lower it.")
                best = _best_round(totals[:, 1]) if patience else first.rounds
                if patience and (
                    first.rounds - best >= patience.rounds + patience.share * best or is_hurried()
                ):
                    break
        trees = first.trees()[: best * first.trees_per_round].times(self.objective.score_unit)
        shift = self._shift(folds, boosters) if self.objective.name == "quantile" else 0.0
        # After early stopping, the booster's scores include rounds that are not kept.
        moves = None if patience else self._moves(first, plan.planes)
        # Their working space is no longer needed, and what follows has room in it.
        del boosters, booster, first
        trained, held_out = (
            np.maximum(np.multiply(folds, sign), 0).sum(axis=0) for sign in (1, -1)
        )
        return Outcome(
            trees,
            self.objective.mean_losses(totals[1 : best + 1, 0], self.targets, trained),
            self.objective.mean_losses(totals[1:, 1], self.targets, held_out)
            if held_out.any()
            else np.empty(0),
            float(totals[best, 1]),
            shift,
            moves,
        )

    def _moves(self, booster: Booster, planes: int) -> Floats:
        """Give how far the scores of some training rows lie from the intercept."""
        pitch, rows = self.bins.column_pitch, sample_of(np.flatnonzero(self.weights > 0))
        scores = booster.scores[: planes * pitch].reshape(planes, pitch)[:, rows].T
        return (scores - self.objective.start) * self.objective.score_unit

    def _shift(self, folds: Sequence[Singles], boosters: list[Booster]) -> float:
        weights = -np.concatenate(folds, dtype=np.float64)
        residuals = np.concatenate([self.targets - booster.scores for booster in boosters])
        if not (held := weights > 0).any():
            return 0.0
        level, unit = self.objective.quantile, self.objective.unit
        return weighted_quantile(residuals[held], level, weights[held]) * unit


def round_seeds(seed: int, first: int, count: int) -> Seeds:
    """A seed for each of some rounds. They lie so far apart that their streams never meet."""
    return tree_seeds(seed, 1) + np.arange(first, first + count, dtype=np.uint64) * np.uint64(2**40)
