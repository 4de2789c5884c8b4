"""Which of boosting's plans is followed, on which rows, and for how many rounds."""

import math

import numpy as np

from truewood.estimators.course import Course, Outcome, Patience
from truewood.estimators.recipes import Recipe
from truewood.estimators.training import Training
from truewood.kernels.boosting.records import Plan
from truewood.kernels.records import Singles
from truewood.progress import progress_bar
from truewood.resampling.validation import validation_roles
from truewood.threads import each, thread_count
from truewood.trees.booster import per_row

_ENOUGH_HELD_OUT_ROWS, _MOST_FOLDS = 600, 3
_FURTHER_ON_ALL_ROWS = 1.2
"""More rows bear more rounds before they are overfitted."""


def held_out_folds(
    course: Course, training: Training, recipe: Recipe, share: float
) -> list[Singles]:
    """Weights that hold out some rows; a few sets, if a refit follows and one would say too little.
    There are none without early stopping, or if the rows cannot be divided."""
    wanted = round(_ENOUGH_HELD_OUT_ROWS / (share * training.targets.row_count))
    is_repeated = recipe.refits and training.moments is None
    count = recipe.early_stopping * (min(max(1, wanted), _MOST_FOLDS) if is_repeated else 1)
    arguments = (share, training.numbers[0], training.groups, training.moments, course.seed)
    every = (validation_roles(*arguments, fold) for fold in range(count))
    return [
        course.weights * per_row(course.bins, np.int8, roles)
        for roles in every
        if roles.min() < 0 < roles.max()
    ]


def _race(
    course: Course,
    plans: list[Plan],
    rounds: int,
    patience: Patience,
    folds: list[Singles],
    *,
    shown: bool,
) -> tuple[Plan, Outcome]:
    """The plan that reaches the lowest held-out loss, and its outcome."""
    with progress_bar(
        "Boosting, with early stopping", rounds * len(plans), shown=shown
    ) as progress:

        def run(plan: Plan) -> Outcome:
            return course.run(plan, rounds, progress, patience, folds)

        outcomes = each(run, plans, thread_count(None))
    return min(zip(plans, outcomes, strict=True), key=lambda pair: pair[1].held_out_total)


def follow(
    course: Course,
    recipe: Recipe,
    plans: list[Plan],
    rounds: int,
    folds: list[Singles],
    *,
    shown: bool,
) -> tuple[Plan, Outcome]:
    """Boost for up to `rounds`, by the best of some plans.

    Early stopping holds out the rows that `folds` mark, and a recipe that `refits` then starts
    again on all the rows. Without folds it watches the rows that were given for validation.
    """
    patience = Patience(recipe.n_iter_no_change, recipe.patience_share)
    if not recipe.early_stopping:
        with progress_bar("Boosting", rounds, shown=shown) as progress:
            return plans[0], course.run(plans[0], rounds, progress)._replace(shift=0.0)
    if not (folds and recipe.refits):
        plan, outcome = _race(course, plans, rounds, patience, folds, shown=shown)
        return plan, outcome._replace(shift=0.0)
    # Long strides find out cheaply how far to go. Short ones make a better model on the way there.
    scouts = [plan._replace(rate=plan.rate * recipe.scouting_stride) for plan in plans]
    scout, found = _race(
        course, scouts, math.ceil(rounds / recipe.scouting_stride), patience, folds, shown=shown
    )
    plan = scout._replace(rate=plans[0].rate)
    rounds = min(
        rounds, math.ceil(len(found.train_loss) * recipe.scouting_stride * _FURTHER_ON_ALL_ROWS)
    )
    with progress_bar("Boosting on all rows", rounds, shown=shown) as progress:
        outcome = course.run(plan, rounds, progress)
    # Trees fit their own rows too well, which draws a quantile towards the middle.
    return plan, outcome._replace(validation_loss=found.validation_loss, shift=found.shift)
