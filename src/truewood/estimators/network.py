"""A small neural network for raw tables. Its errors are unlike those of trees, so it pays in a
blend with them."""

import itertools
import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri
from sklearn.base import RegressorMixin

from truewood.estimators.base import Probabilities, parameters
from truewood.estimators.intervals import Intervals
from truewood.estimators.objectives import Objective
from truewood.estimators.settings import real, whole
from truewood.estimators.terms import TermModel
from truewood.estimators.training import Training
from truewood.kernels.blas import sgemm_address
from truewood.kernels.descent import Lesson, Net, descend
from truewood.kernels.records import Floats, Singles
from truewood.tables.matrix import Matrix
from truewood.threads import check_halt, stretches

_KNOTS, _ROWS_FOR_KNOTS = 33, 5000
_WARM_SHARE = 0.1
_PRODUCTS_PER_CALL = 1 << 29
_PATH_POINTS = 12


def _knots_of(terms: Floats) -> Floats:
    """(terms, 2, knots): a bend for each term, halfway from its values to their normal scores, so
    that a skewed column's crowded end is spread out. An indicator is left straight."""
    levels = np.linspace(0, 1, _KNOTS)
    sample = np.sort(terms[:: -(-len(terms) // _ROWS_FOR_KNOTS)], axis=0)
    places = sample[np.round(levels * (len(sample) - 1)).astype(int)].T
    is_tied = places[:, :, None] == places[:, None]
    scores = ndtri((is_tied @ levels / is_tied.sum(axis=2)).clip(0.005, 0.995))
    has_levels = (np.diff(places) > 0).sum(axis=1, keepdims=True) > 2
    return np.stack([places, has_levels * (scores - places.clip(-3, 3)) / 2], axis=1)


def _bent(terms: Floats, knots: Floats) -> Singles:
    inputs = np.empty(terms.shape[::-1], np.float32)
    for out, values, (places, shifts) in zip(inputs, terms.T, knots, strict=True):
        out[:] = values / np.sqrt(1 + (values / 4) ** 2)
        if shifts.any():
            out += np.interp(values, places, shifts)
    return np.ascontiguousarray(inputs.T)


def _layers(flat: Any, sizes: Any) -> list[Any]:
    """Views of each layer's weights, whose last row is its biases."""
    shapes = [(int(before) + 1, int(after)) for before, after in itertools.pairwise(sizes)]
    *parts, _ = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _forward(sums: Any, layers: list[Any]) -> list[Any]:
    """What each layer puts out, from the first one's sums without its biases."""
    outputs = [sums + layers[0][-1]]
    for layer in layers[1:]:
        outputs.append(np.maximum(outputs[-1], 0, out=outputs[-1]) @ layer[:-1])
        outputs[-1] += layer[-1]
    return outputs


def _new_net(sizes: list[int], rows: int, random: np.random.Generator) -> Net:
    starts = np.cumsum([0, *((before + 1) * after for before, after in itertools.pairwise(sizes))])
    weights, slopes, means, squares = np.zeros((4, starts[-1] + sizes[0]), np.float32)
    weights[starts[-1] :] = 1
    for layer in _layers(weights, sizes)[:-1]:
        layer[:] = random.normal(0, 1 / math.sqrt(len(layer)), layer.shape)
    values, errors = (np.zeros((count, rows * max(sizes)), np.float32) for count in (len(sizes), 2))
    return Net(
        np.array(sizes),
        starts,
        weights,
        slopes,
        means,
        squares,
        weights[: starts[1]].copy(),
        values,
        errors,
        sgemm_address(),
    )


@parameters
class Network(TermModel):
    """Layers of rectified units, trained at a rate that rises and then falls to 0."""

    width: int = 128
    n_layers: int = 2
    n_epochs: int = 20
    learning_rate: float = 0.01
    weight_decay: float = 1.0

    _allowed: ClassVar = {
        "width": [whole(1, 4096)],
        "n_layers": [whole(1, 16)],
        "n_epochs": [whole(1)],
        "learning_rate": [real("a number in (0, 1]", lambda v: 0 < v <= 1)],
        "weight_decay": [real("a number from 0 to 100", lambda v: 0 <= v <= 100)],
    }

    def _learn(self, training: Training, terms: Floats, seed: int) -> dict[str, Any]:
        """Train the layers, and return their arrays."""
        outputs, y, weights = training.outputs, training.numbers[0], training.mean_one_weights
        if outputs.classes:
            objective = Objective.for_classes(y, outputs.widths[0], weights)
            targets = y[:, None] == np.arange(outputs.widths[0])[-outputs.channels :]
        else:
            objective = Objective.for_numbers("squared_error", 0.5, y, weights)
            targets = objective.scaled(y)[:, None]
        knots, random = _knots_of(terms), np.random.default_rng(seed)
        sizes = [terms.shape[1], *[self.width] * self.n_layers, outputs.channels]
        shares = np.ones(len(y)) if weights is None else weights
        lesson = Lesson(
            _bent(terms, knots),
            np.array(targets, np.float32, order="C"),
            shares.astype(np.float32),
            objective.start,
            bool(outputs.classes),
        )
        batches = -(-len(y) // min(max(len(y) // 32, 32), 512))
        edges = np.arange(batches + 1) * len(y) // batches
        net = _new_net(sizes, -(-len(y) // batches), random)
        for done in range(0, self.n_epochs * batches, batches):
            order = random.permutation(len(y))
            way = (done + np.arange(batches) + 0.5) / self.n_epochs / batches
            rates = self.learning_rate * np.minimum(
                way / _WARM_SHARE, (1 - way) / (1 - _WARM_SHARE)
            )
            for steps in stretches(batches, _PRODUCTS_PER_CALL // (len(net.weights) * edges[1])):
                check_halt()
                descend(
                    net,
                    lesson,
                    order,
                    edges[steps.start :],
                    rates[steps],
                    done + steps.start,
                    float(self.weight_decay),
                )
        learned, gates = np.split(net.weights.copy(), net.starts[-1:])
        _layers(learned, sizes)[0][:-1] *= gates[:, None]
        return {
            "knots": knots,
            "layer_sizes": np.array(sizes),
            "layer_weights": learned,
            "unit": np.array(objective.unit),
            "intercept": objective.intercept,
        }

    @property
    def _layers(self) -> list[Floats]:
        # In float64, so that a row's answer does not depend on the rows around it.
        extras = self.fitted.extras
        return _layers(extras["layer_weights"].astype(np.float64), extras["layer_sizes"])

    def inputs(self, matrix: Matrix) -> Floats:
        """The terms, bent."""
        return _bent(super().inputs(matrix), self.fitted.extras["knots"]).astype(np.float64)

    @property
    def entry(self) -> Floats:
        """The first layer's weights."""
        return self._layers[0][:-1]

    def onward(self, sums: Floats) -> Floats:
        """Through the other layers."""
        extras = self.fitted.extras
        last = _forward(sums.reshape(-1, sums.shape[-1]), self._layers)[-1]
        return (last * extras["unit"] + extras["intercept"]).reshape(
            *sums.shape[:-1], last.shape[1]
        )

    def _slopes(self, sums: Floats) -> Floats:
        total: Any = 0.0
        for share in (np.arange(_PATH_POINTS) + 0.5) / _PATH_POINTS:
            *hidden, last = _forward(share * sums, self._layers)
            slopes = np.eye(last.shape[1])
            for output, layer in zip(hidden[::-1], self._layers[::-1], strict=False):
                slopes = (output > 0)[..., None] * (layer[:-1] @ slopes)
            total = total + slopes
        return total * self.fitted.extras["unit"] / _PATH_POINTS


@parameters
class NetworkClassifier(Probabilities, Network):
    """A small neural network for classes, on a raw table."""

    _criterion: ClassVar = "gini"


@parameters
class NetworkRegressor(Intervals, RegressorMixin, Network):
    """A small neural network for numbers, on a raw table."""

    _criterion: ClassVar = "squared_error"
