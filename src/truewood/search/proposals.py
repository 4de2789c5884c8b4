"""What `tune` tries next: a grid in a random order, or whatever Optuna suggests."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from truewood.errors import InputError
from truewood.search.spaces import Choice, Space

_USUAL_TRIALS = 40


class Grid:
    """Every combination, shuffled so that any first few are a fair sample."""

    def __init__(self, spaces: list[Any], seed: int) -> None:
        grid = ParameterGrid([{name: own.values for name, own in one.items()} for one in spaces])
        order = np.random.default_rng(seed).choice(len(grid), min(len(grid), 10**6), replace=False)
        self.usual_trials, self._waiting = len(order), (grid[int(at)] for at in order)

    def ask(self) -> dict[str, Any] | None:
        """Settings, if there are any left."""
        return next(self._waiting, None)

    def tell(self, number: int, worth: float) -> None:
        """A grid learns nothing."""


class Parzen:
    """Optuna's tree-structured Parzen estimator."""

    usual_trials = _USUAL_TRIALS

    def __init__(self, space: Space, seed: int) -> None:
        import optuna

        level = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32)
        self._study, self._space = optuna.create_study(direction="maximize", sampler=sampler), space
        optuna.logging.set_verbosity(level)
        unit = optuna.distributions.FloatDistribution(0, 1)
        self._distributions: dict[str, Any] = {
            name: optuna.distributions.CategoricalDistribution(range(len(own.values)))
            if isinstance(own, Choice)
            else unit
            if callable(own)
            else own
            for name, own in space.items()
        }

    def _settings(self, drawn: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, own in self._space.items():
            value = drawn[name]
            yield (
                name,
                own.values[value]
                if isinstance(own, Choice)
                else own(value)
                if callable(own)
                else value,
            )

    def ask(self) -> dict[str, Any] | None:
        """Settings."""
        return dict(self._settings(self._study.ask(self._distributions).params))

    def tell(self, number: int, worth: float) -> None:
        """How good the settings were that were asked for as this `number`, from 0."""
        self._study.tell(number, -math.inf if math.isnan(worth) else worth)


def proposer_for(spaces: list[Space], seed: int) -> Grid | Parzen:
    """A grid if every parameter has a list of values."""
    if all(isinstance(own, Choice) for space in spaces for own in space.values()):
        return Grid(spaces, seed)
    if len(spaces) > 1:
        raise InputError("In a list of spaces, each must be a grid of lists of values.")
    return Parzen(spaces[0], seed)
