"""A small forest, as a quick gauge of what a column or a kind of split is worth."""

import numpy as np

from truewood.estimators.forest import RandomForestClassifier, RandomForestRegressor
from truewood.evaluation.marking import answers_from
from truewood.kernels.records import Floats
from truewood.resampling.data import Data, Split
from truewood.resampling.designs import folded, forward
from truewood.resampling.metrics import METRICS
from truewood.resampling.runner import Task, run
from truewood.screening.relatives import Kinship

_TREES, _MOST_DRAWS = 30, 50_000
_ENOUGH_TEST_ROWS = 4000
_TESTS_IN_TIME = 4
_MATERIAL_RISE, _MATERIAL_SHARE, _SURE = 0.1, 0.02, 3.0


def _losses(data: Data, splits: list[Split], seed: int) -> Floats:
    """The squared loss of each test row, as a share of the loss of guessing."""
    kind = RandomForestClassifier if data.class_count else RandomForestRegressor
    metric = METRICS["brier" if data.class_count else "rmse"]
    if data.class_count:
        guesses = np.broadcast_to(
            np.bincount(data.truth) / len(data.truth), (len(data.truth), data.class_count)
        )
    else:
        data = data._replace(truth=data.truth / np.abs(data.truth).max())
        guesses = np.full(len(data.truth), data.truth.mean())
    tasks = [
        Task(
            kind(_TREES, max_features=1 / 3, max_samples=min(len(split.train), _MOST_DRAWS)),
            split,
            seed,
            data.method,
        )
        for split in splits
    ]
    outputs = np.concatenate(
        run(tasks, data._replace(groups=None, moments=None), None, lambda _: None)
    )
    assert metric.per_row
    tested = data.truth[np.concatenate([split.test for split in splits])]
    return (
        metric.per_row(answers_from(tested, outputs))
        / metric.per_row(answers_from(data.truth, guesses)).mean()
    )


def _enough_folds(data: Data, seed: int) -> list[Split]:
    splits = folded(data, seed, repeats=1).splits
    return splits[: -(-_ENOUGH_TEST_ROWS // len(splits[0].test))]


def explained(data: Data, seed: int) -> float:
    """The share of the loss of guessing that the forest removes, on rows that it has not seen."""
    return 1 - float(_losses(data, _enough_folds(data, seed), seed).mean()) if data.X.width else 0.0


def _swapping_relatives_in(
    split: Split, others: np.ndarray, random: np.random.Generator
) -> list[Split]:
    """Half of a split's test rows, to be predicted from its own training rows; and again from as
    many that are drawn from those, the other half and any `others`."""
    held, tested = np.array_split(random.permutation(split.test), 2)
    pool = np.concatenate([split.train, held, others])
    return [Split(split.train, tested), Split(random.permutation(pool)[: len(split.train)], tested)]


def is_harmful(data: Data, kinship: Kinship, seed: int) -> bool:
    """Whether the loss is materially higher when relatives are kept apart. The training rows are as
    many either way, so a shorter past is not mistaken for harm."""
    random = np.random.default_rng(seed)
    if kinship.kind == "time_structure":
        everyone = np.arange(len(data.truth))
        pairs = [
            _swapping_relatives_in(
                split, np.setdiff1d(everyone, np.concatenate(split), True), random
            )
            for split in forward(kinship.numbers, None, _TESTS_IN_TIME).splits
        ]
        strict, loose = (_losses(data, list(splits), seed) for splits in zip(*pairs, strict=True))
        gaps = strict - loose
        if gaps.mean() * np.sqrt(len(gaps)) < _SURE * gaps.std():
            return False
    else:
        strict = _losses(data, _enough_folds(data._replace(groups=kinship.numbers), seed), seed)
        loose = _losses(data, _enough_folds(data, seed), seed)
        rise, error = (
            strict.mean() - loose.mean(),
            np.sqrt((strict.var() + loose.var()) / len(strict)),
        )
        # Folds that test different rows differ by luck as well.
        if len(strict) < len(data.truth) and rise < 2 * error:
            return False
    return bool(strict.mean() - loose.mean() > max(_MATERIAL_RISE * loose.mean(), _MATERIAL_SHARE))
