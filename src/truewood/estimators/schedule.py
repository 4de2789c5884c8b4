"""How many rounds boosting runs, and on which rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from truewood.errors import InputError
from truewood.estimators.base import Fitted, tree_seeds
from truewood.estimators.objectives import Objective
from truewood.estimators.recipes import Recipe
from truewood.estimators.training import Training
from truewood.estimators.validation import Validation
from truewood.kernels.boosting.records import Bins, Plan
from truewood.kernels.records import Floats, Singles
from truewood.progress import progress_bar
from truewood.tables.binning import encode_bins
from truewood.tables.matrix import Matrix
from truewood.trees.arrays import Trees
from truewood.trees.booster import Booster
from truewood.trees.predictor import sum_predictions

_CELLS_PER_CALL = 1 << 26
"""Between calls of the kernel there is a chance to show progress, and to be interrupted."""
_ROUNDS_PER_LOOK = 8
_LIGHTEST = 1e-20


class Outcome(NamedTuple):
    """Trees on the scale of the target, and the mean loss after each of their rounds."""

    trees: Trees
    train_loss: Floats
    validation_loss: Floats  # empty if no rows were held out


@dataclass(frozen=True)
class Course:
    """The rows of a fit, as kernels see them, and where boosting on them starts."""

    bins: Bins
    objective: Objective
    targets: Floats
    weights: Singles  # negated for rows that are held out
    scores: Floats
    done: int  # rounds that a warm start has behind it
    seed: int
    threads: int

    @classmethod
    def lay_out(
        cls,
        training: Training,
        matrix: Matrix,
        validation: Validation | None,
        objective: Objective,
        earlier: Fitted | None,
        recipe: Recipe,
        seed: int,
        threads: int,
    ) -> "Course":
        """The training rows, and after them any that were given for validation."""
        targets, weights, matrices = training.numbers[0], training.mean_one_weights, [matrix]
        weights = (
            np.ones(len(targets), np.float32) if weights is None else np.maximum(weights, _LIGHTEST)
        )
        if validation:
            targets, weights = (
                np.append(targets, validation.numbers),
                np.append(weights, -validation.weights),
            )
            matrices.append(validation.matrix)
        scores, done = objective.start, 0
        if earlier:
            sums = np.concatenate([sum_predictions(earlier.trees, m, threads) for m in matrices])
            scores = (
                scores
                + (sums + (earlier.extras["intercept_"] - objective.intercept))
                / objective.score_unit
            )
            done = len(earlier.extras["train_loss_"])
        bins = encode_bins(matrices, recipe.max_bins, threads)
        return cls(
            bins,
            objective,
            objective.scaled(targets),
            weights.astype(np.float32, copy=False),
            scores,
            done,
            seed,
            threads,
        )

    def run(self, plan: Plan, rounds: int, patience: int, *, shown: bool) -> Outcome:
        """Boost for `rounds`, or with `patience` until that many bring no fall in held-out loss."""
        booster = Booster(self.bins, plan, self.targets, self.weights, self.scores, self.threads)
        cells = self.bins.by_column.size * booster.trees_per_round * max(1, plan.max_leaves // 64)
        batch = max(1, min(_CELLS_PER_CALL // cells, _ROUNDS_PER_LOOK if patience else 256))
        seeds, best = tree_seeds(self.seed, self.done + rounds)[self.done :], 0
        with booster.helped(), progress_bar("Boosting", rounds, shown=shown) as progress:
            while booster.rounds < rounds and not (patience and booster.rounds - best >= patience):
                some = seeds[booster.rounds : booster.rounds + batch]
                booster.run(some, self.done + booster.rounds)
                progress(len(some))
                if not np.isfinite(booster.losses[-1, 0]):
                    raise InputError(f"Boosting diverged with learning_rate={plan.rate}. Lower it.")
                best = 1 + int(booster.losses[1:, 1].argmin()) if patience else booster.rounds
        trees = booster.trees()[: best * booster.trees_per_round]
        curves = (
            self.objective.mean_losses(
                booster.losses[1:, side], self.targets, np.maximum(signed, 0)
            )
            if signed.max() > 0
            else np.empty(0)
            for side, signed in enumerate((self.weights, -self.weights))
        )
        train_loss, validation_loss = curves
        return Outcome(trees.times(self.objective.score_unit), train_loss[:best], validation_loss)
