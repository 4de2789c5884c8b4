"""The kinds of model that the automatic search tries, and how each fits its work to the time."""

import json
import math
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from truewood.estimators import boosting, forest, linear, network
from truewood.resampling.data import Data
from truewood.resampling.metrics import Metric
from truewood.search import spaces
from truewood.search.spaces import Range

_MUTATION, _SHARE_AT_RANDOM = 0.2, 0.25
_DRAWS_PER_IDEA = 10


class Family(NamedTuple):
    """`odds` is how often a trial at random is of this family."""

    classifier: type
    regressor: type
    space: dict[str, Range]
    odds: float


FAMILIES = {
    "boosting": Family(
        boosting.GradientBoostingClassifier, boosting.GradientBoostingRegressor, spaces.BOOSTING, 5
    ),
    "network": Family(network.NetworkClassifier, network.NetworkRegressor, spaces.NETWORK, 4),
    "forest": Family(forest.RandomForestClassifier, forest.RandomForestRegressor, spaces.FOREST, 1),
    "extra_trees": Family(
        forest.ExtraTreesClassifier, forest.ExtraTreesRegressor, spaces.FOREST, 1
    ),
    "linear": Family(linear.LinearClassifier, linear.LinearRegressor, {}, 0.1),
}


class Idea(NamedTuple):
    """A family, and settings from its space."""

    family: str
    settings: dict[str, Any]

    def estimator(self, metric: Metric, **more: Any) -> Any:
        """Unfitted, with a loss and class weights that suit the metric."""
        family = FAMILIES[self.family]
        estimator = (family.classifier if metric.for_classes else family.regressor)(
            **self.settings, **more
        )
        if metric.name in ("balanced_accuracy", "recall", "f1") and hasattr(
            estimator, "class_weight"
        ):
            estimator.class_weight = "balanced"
        if (metric.name, self.family) == ("mae", "boosting"):
            estimator.loss = "absolute_error"
        return estimator


def portfolio() -> list[Idea]:
    """Ideas that blend well on many tables, in the order in which to try them. They are learned by
    benchmarks/portfolio.py."""
    text = resources.files(__package__).joinpath("portfolio.json").read_text("utf-8")
    return [Idea(*entry) for entry in json.loads(text)]


def at_random(families: Sequence[str], random: np.random.Generator) -> Idea:
    """Any idea from these families."""
    odds = np.array([FAMILIES[name].odds for name in families])
    name = families[random.choice(len(families), p=odds / odds.sum())]
    return Idea(name, {key: own(random.random()) for key, own in FAMILIES[name].space.items()})


class Inventor:
    """Gives ideas that have not been tried: the portfolio's, and then variations on a blend."""

    def __init__(self, families: Sequence[str], seed: int) -> None:
        self._families, self._random = families, np.random.default_rng(seed)
        self._portfolio = (idea for idea in portfolio() if idea.family in families)
        self._seen: set[str] = set()

    @property
    def count(self) -> int:
        """How many it has given."""
        return len(self._seen)

    def _offspring(self, parents: Sequence[tuple[float, Idea]]) -> Idea:
        """Near a parent that is drawn by its share; or now and then, anywhere."""
        random = self._random
        if not parents or random.random() < _SHARE_AT_RANDOM:
            return at_random(self._families, random)
        shares = np.array([share for share, _ in parents])
        _, (family, settings) = parents[random.choice(len(parents), p=shares / shares.sum())]
        moved = {
            name: own(float(np.clip(random.normal(own.place_of(settings[name]), _MUTATION), 0, 1)))
            for name, own in FAMILIES[family].space.items()
        }
        return Idea(family, moved)

    def ideas(self, most: int, parents: Sequence[tuple[float, Idea]]) -> list[tuple[int, Idea]]:
        """Each with its number. There are fewer if the space is nearly used up."""
        found: list[tuple[int, Idea]] = []
        for _ in range(_DRAWS_PER_IDEA * most):
            if (
                len(found) < most
                and repr(idea := next(self._portfolio, None) or self._offspring(parents))
                not in self._seen
            ):
                self._seen.add(repr(idea))
                found.append((self.count, idea))
        return found


class Size(NamedTuple):
    """Of a table. The costs are rough seconds on one core, to be corrected by the clock."""

    rows: int
    features: int
    channels: int

    @classmethod
    def of(cls, data: Data) -> "Size":
        """Of some rows."""
        return cls(len(data.truth), data.X.shape[1], max(1, data.class_count - 1))

    @property
    def boosting_cost(self) -> float:
        """Of a usual trial."""
        return 0.015 + 3e-7 * self.rows * (self.features + 4) * math.sqrt(self.channels)

    def cost(self, idea: Idea) -> float:
        """Of any trial."""
        settings, terms = idea.settings, 2 * self.features + 20
        if idea.family == "network":
            width = settings["width"]
            weights = width * (terms / 2 + width * (settings["n_layers"] - 1) + self.channels)
            steps = max(self.rows / 512, min(32, self.rows / 32))
            epoch = self.rows * (6e-11 * weights + 1e-9 * width * settings["n_layers"] + 1e-7)
            return 2e-8 * self.rows * terms + settings["n_epochs"] * (
                epoch + steps * (4e-5 + 2e-9 * weights)
            )
        if idea.family == "linear":
            return 0.02 + 1e-8 * self.rows * terms * (5 + terms / 20) * math.sqrt(self.channels)
        if idea.family == "boosting":
            return self.boosting_cost
        return 0.005 + self.rows * (
            5e-6 + 3e-7 * self.features * settings["max_features"] * math.sqrt(self.channels)
        )
