"""Draw the rows on which one tree grows."""

from truewood.kernels.compiling import kernel, routine
from truewood.kernels.memory import unchecked
from truewood.kernels.random import random_below, random_share
from truewood.kernels.records import Bag, Ints, Sampling, Seeds, Targets


@kernel
def count_draws(sampling: Sampling, random: Seeds, counts: Ints) -> None:
    """Fill `counts` with how often each unit is drawn."""
    units, times, chances = sampling.unit_count, unchecked(counts), unchecked(sampling.chances)
    shortcuts = unchecked(sampling.shortcuts)
    for at in range(units):
        times[at] = sampling.draws == 0
    if len(sampling.chances):
        for _ in range(sampling.draws):
            share = random_share(random)
            unit = shortcuts[int(share * units)]
            while chances[unit] <= share:
                unit += 1
            times[unit] += 1
    else:
        for _ in range(sampling.draws):
            times[random_below(random, units)] += 1


@routine
def _balance_classes(sampling: Sampling, row_count: int, bag: Bag, size: int) -> None:
    """Weight the bag so that, in each output, the classes that were drawn weigh the same."""
    class_count, drawn = len(sampling.class_outputs), bag.spare_values
    outputs = sampling.class_outputs[class_count - 1] + 1
    for label in range(class_count):
        drawn[label] = 0.0
    for output in range(outputs):
        for at in range(size):
            drawn[sampling.classes[output * row_count + bag.rows[at]]] += bag.weights[at]
    for output in range(outputs):
        weight, present = 0.0, 0
        for label in range(class_count):
            if sampling.class_outputs[label] == output:
                weight += drawn[label]
                present += drawn[label] > 0
        for at in range(size):
            label = sampling.classes[output * row_count + bag.rows[at]]
            bag.weights[at] *= weight / (present * drawn[label])


@routine
def fill_bag(sampling: Sampling, targets: Targets, random: Seeds, bag: Bag, counts: Ints) -> int:
    """Put the drawn rows in `bag`, weighted by how often they were drawn, and return how many."""
    count_draws(sampling, random, counts)
    ordered, grouped = len(sampling.order) > 0, len(sampling.units) > 0
    order, units, times = unchecked(sampling.order), unchecked(sampling.units), unchecked(counts)
    size = 0
    for at in range(targets.row_count):
        row = order[at] if ordered else at
        count = times[units[row] if grouped else row]
        bag.rows[size] = row
        bag.weights[size] = count
        size += count > 0
    for plane in range(targets.planes):
        source, target = plane * targets.row_count, plane * bag.pitch
        for at in range(size):
            bag.values[target + at] = targets.values[source + bag.rows[at]]
    if len(sampling.weights):
        for at in range(size):
            bag.weights[at] *= sampling.weights[bag.rows[at]]
    if len(sampling.classes):
        _balance_classes(sampling, targets.row_count, bag, size)
    return size
