"""Train a small network by AdamW, in float32.

All the weights lie in one array: layer after layer, each as a matrix whose last row is its biases,
and then a *gate* for each input, which multiplies it and can quickly shut out a useless one.
"""

import math
from typing import NamedTuple

import numpy as np

from truewood.kernels.blas import multiply
from truewood.kernels.compiling import kernel, routine
from truewood.kernels.memory import unchecked
from truewood.kernels.records import Floats, Longs, Singles

_MOMENTUM, _MEMORY, _GATE_SPEED = 0.9, 0.97, 6.0
_NOT_DENORMAL = 1e-12
"""Added to every slope, so that a dead unit's averages stay out of the slow denormal range."""


class Net(NamedTuple):
    """A network, its optimiser's state, and room for one batch."""

    sizes: Longs  # of the inputs, and then of each layer
    starts: Longs  # of each layer's weights, and then of the gates
    weights: Singles
    slopes: Singles
    means: Singles
    squares: Singles
    gated: Singles  # the first layer's weights, times the gates
    values: Singles  # a row for the inputs and for each layer's outputs
    errors: Singles  # two rows, for one layer and the next
    sgemm: int


class Lesson(NamedTuple):
    """The training rows. With `has_classes`, outputs are log odds."""

    inputs: Singles
    targets: Singles
    weights: Singles
    start: Floats  # added to the outputs
    has_classes: bool


@routine
def _forward(net: Net, rows: int) -> None:
    layers, gates = len(net.sizes) - 1, net.starts[-1]
    for at in range(net.sizes[0]):
        for unit in range(at * net.sizes[1], (at + 1) * net.sizes[1]):
            unchecked(net.gated)[unit] = unchecked(net.weights)[unit] * net.weights[gates + at]
    for layer in range(layers):
        before, after, start = net.sizes[layer], net.sizes[layer + 1], net.starts[layer]
        weights = (net.weights if layer else net.gated)[start:]
        multiply(
            net.sgemm,
            (net.values[layer], weights, net.values[layer + 1]),
            (rows, after, before),
            (False, False),
        )
        biases = unchecked(net.weights[start + before * after :])
        floor = np.float32(0 if layer + 1 < layers else -np.inf)
        for row in range(rows):
            values = unchecked(net.values[layer + 1][row * after :])
            for unit in range(after):
                values[unit] = max(values[unit] + biases[unit], floor)


@routine
def _find_errors(net: Net, lesson: Lesson, batch: Longs) -> None:
    """The slope of the mean loss at each output."""
    width, outputs = net.sizes[-1], net.values[len(net.sizes) - 1]
    errors = net.errors[len(net.sizes) % 2]
    for at, row in enumerate(batch):
        own, top, total = outputs[at * width : (at + 1) * width], -np.inf, 1.0
        for unit in range(width):
            own[unit] += lesson.start[unit]
            top = max(top, own[unit])
        if lesson.has_classes:
            # One output is the second of two classes, beside a first whose score is 0.
            top = top if width > 1 else max(top, 0.0)
            total = 0.0 if width > 1 else math.exp(-top)
            for unit in range(width):
                own[unit] = math.exp(max(own[unit] - top, -30.0))
                total += own[unit]
        for unit in range(width):
            error = own[unit] / total - lesson.targets[row, unit]
            errors[at * width + unit] = error * lesson.weights[row] / len(batch)


@routine
def _backward(net: Net, rows: int) -> None:
    for layer in range(len(net.sizes) - 2, -1, -1):
        before, after, start = net.sizes[layer], net.sizes[layer + 1], net.starts[layer]
        errors, below = net.errors[layer % 2], net.values[layer]
        multiply(
            net.sgemm, (below, errors, net.slopes[start:]), (before, after, rows), (True, False)
        )
        biases = unchecked(net.slopes[start + before * after :])
        for unit in range(after):
            biases[unit] = 0
        for row in range(rows):
            own = unchecked(net.errors[layer % 2][row * after :])
            for unit in range(after):
                biases[unit] += own[unit]
        if layer:
            matrices = errors, net.weights[start:], net.errors[1 - layer % 2]
            multiply(net.sgemm, matrices, (rows, before, after), (False, True))
            passed, values = unchecked(net.errors[1 - layer % 2]), unchecked(net.values[layer])
            for at in range(rows * before):
                passed[at] = passed[at] if values[at] > 0 else np.float32(0)
    slopes, flat, gates = unchecked(net.slopes), unchecked(net.weights), net.starts[-1]
    for at in range(net.sizes[0]):
        total, gate = np.float32(0), flat[gates + at]
        for unit in range(at * net.sizes[1], (at + 1) * net.sizes[1]):
            total += slopes[unit] * flat[unit]
            slopes[unit] *= gate
        slopes[gates + at] = total


@routine
def _move(net: Net, first: int, end: int, stride: np.float32, kept: np.float32) -> None:
    weights, slopes = unchecked(net.weights), unchecked(net.slopes)
    means, squares = unchecked(net.means), unchecked(net.squares)
    for at in range(first, end):
        slope = slopes[at] + np.float32(_NOT_DENORMAL)
        mean = np.float32(_MOMENTUM) * means[at] + slope
        square = np.float32(_MEMORY) * squares[at] + slope * slope
        means[at], squares[at] = mean, square
        weights[at] = kept * weights[at] - stride * mean / (np.sqrt(square) + np.float32(1e-6))


@kernel
def descend(
    net: Net, lesson: Lesson, order: Longs, edges: Longs, rates: Floats, done: int, decay: float
) -> None:
    """After `done` steps, take one at each of the `rates`, on the rows between two `edges`."""
    width, gates = net.sizes[0], net.starts[-1]
    for step, rate in enumerate(rates):
        batch, count = order[edges[step] : edges[step + 1]], done + step + 1
        for at, row in enumerate(batch):
            for term in range(width):
                net.values[0, at * width + term] = lesson.inputs[row, term]
        _forward(net, len(batch))
        _find_errors(net, lesson, batch)
        _backward(net, len(batch))
        stride = rate * math.sqrt((1 - _MEMORY**count) / (1 - _MEMORY))
        stride *= (1 - _MOMENTUM) / (1 - _MOMENTUM**count)
        kept = np.float32(max(0.5, 1 - rate * decay))
        _move(net, 0, gates, np.float32(stride), kept)
        _move(net, gates, gates + width, np.float32(stride * _GATE_SPEED), kept)
