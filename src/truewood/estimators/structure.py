"""One tree with every node spelled out, in the shape of scikit-learn's `tree_`."""

import heapq
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import xlogy

from truewood.errors import InputError
from truewood.estimators.outputs import Outputs
from truewood.kernels.keys import values_of
from truewood.kernels.records import LARGEST, MAX_SET_LEVELS, SET_SPLIT, SQUARED, Floats, Longs
from truewood.kernels.rollup import add_up_from_leaves, fill_depths
from truewood.tables.frames import as_table
from truewood.tables.matrix import Matrix
from truewood.trees.arrays import Trees
from truewood.trees.predictor import find_leaves, find_paths

LEAF, UNDEFINED = -1, -2


class TreeStructure:
    """Arrays with an entry per node, under scikit-learn's names. Node 0 is the root.

    A row goes left if its value of `feature` is at most `threshold`, and a blank goes where
    `missing_go_to_left` says. A node in `right_sets` has no threshold: the rows whose value is in
    its set go right.
    """

    def __init__(self, tree: Trees, n_features: int, outputs: Outputs) -> None:
        self._tree, self._outputs, self._impurity_factor = tree, outputs, outputs.impurity_factor
        self.n_outputs, self.n_classes = outputs.count, np.array(outputs.widths)
        self.max_n_classes = max(outputs.widths)
        tests, children = tree.nodes["test"].astype(np.int64), tree.nodes["child"].astype(np.int64)
        self._inner = inner = tests > 0
        self.n_features = n_features
        self.node_count = self.capacity = len(tests)
        self.n_leaves = (len(tests) + 1) // 2
        self.children_left = np.where(inner, children, LEAF)
        self.children_right = np.where(inner, children + 1, LEAF)
        self.feature = np.where(inner, tests % SET_SPLIT // 2 - 1, UNDEFINED)
        self.missing_go_to_left = (inner & (tests % 2 == 0)).astype(np.uint8)
        self.threshold = np.where(inner, values_of(tree.nodes["key"]), UNDEFINED)
        sets = np.flatnonzero(tests >= SET_SPLIT)
        masks = zip(sets.tolist(), tree.nodes["key"][sets].tolist(), strict=True)
        self.right_sets = {
            node: {v for v in range(MAX_SET_LEVELS) if mask >> v & 1} for node, mask in masks
        }
        self.threshold[sets] = np.nan
        self.threshold[self.threshold == LARGEST] = np.inf

    def _for_all_nodes(self, described: NDArray[Any], inner_terms: Floats | float = 0.0) -> Floats:
        """Rows of the described nodes, completed: an inner node is the sum of its children."""
        if self._tree.describes_all:
            return described.astype(np.float64)
        whole = np.zeros((self.node_count, *described.shape[1:]))
        whole[~self._inner], whole[self._inner] = described, inner_terms
        add_up_from_leaves(self._tree.nodes, whole.reshape(self.node_count, -1))
        return whole

    @cached_property
    def weighted_n_node_samples(self) -> Floats:
        """The weight of each node's training rows."""
        return self._for_all_nodes(self._tree.weights)

    @cached_property
    def n_node_samples(self) -> Longs:
        """The number of each node's distinct training rows."""
        return self._for_all_nodes(self._tree.sizes).astype(np.int64)

    @cached_property
    def _channel_values(self) -> Floats:
        tree = self._tree
        if len(tree.entry_channels):
            is_last = tree.entry_channels < 0
            described = np.zeros((len(tree.weights), tree.channels))
            channels = np.maximum(tree.entry_channels, ~tree.entry_channels)
            described[np.cumsum(is_last) - is_last, channels] = tree.entry_values
        else:
            described = tree.nodes["key"][~self._inner, None].view(np.float64)
        if tree.describes_all:
            return described
        values = (
            self._for_all_nodes(described * tree.weights[:, None])
            / self.weighted_n_node_samples[:, None]
        )
        values[~self._inner] = described
        return values

    @cached_property
    def value(self) -> Floats:
        """(nodes, outputs, classes): each class's share, or the one number that a node predicts."""
        return self._outputs.padded(self._channel_values)

    @cached_property
    def _gains(self) -> Floats:
        """The loss that each inner node's split saves."""
        inner, tree = self._inner, self._tree
        children = self.children_left[inner], self.children_right[inner]
        if tree.describes_all:
            losses = tree.losses.astype(np.float64)
            return np.maximum(losses[inner] - losses[children[0]] - losses[children[1]], 0)
        gains, parent = np.zeros(len(children[0])), self._channel_values[inner]
        for side in children:
            child = self._channel_values[side]
            terms = (
                (child - parent) ** 2
                if tree.loss == SQUARED
                else xlogy(child, child) - xlogy(child, parent)
            )
            gains += self.weighted_n_node_samples[side] * terms.sum(axis=1)
        return np.maximum(gains, 0)

    @cached_property
    def impurity(self) -> Floats:
        """Each node's criterion: its mean loss."""
        losses = self._for_all_nodes(self._tree.losses, self._gains)
        return losses * self._impurity_factor / self.weighted_n_node_samples

    def compute_node_depths(self) -> Longs:
        """Each node's depth, counting the root as 1."""
        depths = np.ones(self.node_count, np.int64)
        fill_depths(self._tree.nodes, depths)
        return depths

    @property
    def max_depth(self) -> int:
        """The most splits on the way to a leaf."""
        return int(self.compute_node_depths().max()) - 1

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """The impurity that each feature's splits remove."""
        gains = np.bincount(self.feature[self._inner], self._gains, self.n_features)
        if normalize:
            return np.asarray(gains / (gains.sum() or 1), np.float64)
        return np.asarray(
            gains * self._impurity_factor / self.weighted_n_node_samples[0], np.float64
        )

    def _features(self, X: Any) -> Matrix:
        matrix = as_table(X).data
        if isinstance(matrix, pl.DataFrame) or matrix.shape[1] != self.n_features:
            raise InputError(f"tree_ takes an array of {self.n_features} features.")
        return matrix

    def apply(self, X: Any) -> Longs:
        """The leaf that each row of features reaches."""
        return find_leaves(self._tree, self._features(X), 1)[:, 0].astype(np.int64)

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix with a 1 for each node that a row of features passes."""
        return find_paths(self._tree, self._features(X), 1)

    def pruning_path(self) -> tuple[Floats, Floats]:
        """Each `ccp_alpha` at which the weakest link goes, and the leaves' impurity after it.

        Every branch keeps a heap of its links as (-alpha, saving, leaves removed). A split takes
        in those below it that would outlast it, since they go when it does.
        """
        scale = self._impurity_factor / self.weighted_n_node_samples[0]
        heaps: dict[int, list[tuple[float, float, int]]] = {}
        inner = np.flatnonzero(self._inner).tolist()
        for node, saving in zip(inner[::-1], (self._gains * scale).tolist()[::-1], strict=True):
            left, removed = int(self.children_left[node]), 1
            fewer, links = sorted((heaps.pop(left, []), heaps.pop(left + 1, [])), key=len)
            for link in fewer:
                heapq.heappush(links, link)
            while links and -links[0][0] >= saving / removed:
                _, more_saving, more_removed = heapq.heappop(links)
                saving, removed = saving + more_saving, removed + more_removed
            heapq.heappush(links, (-saving / removed, saving, removed))
            heaps[node] = links
        steps = np.array([(0.0, 0.0, 0), *sorted(heaps.get(0, []), reverse=True)])
        full_tree = (self.impurity * self.weighted_n_node_samples)[~self._inner].sum()
        return np.abs(steps[:, 0]), full_tree / self.weighted_n_node_samples[0] + steps[
            :, 1
        ].cumsum()
