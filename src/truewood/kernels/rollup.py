"""Sums along the branches of one tree. Children always come after their parent."""

from truewood.kernels.compiling import kernel
from truewood.kernels.records import Floats, Longs, Nodes


@kernel
def add_up_from_leaves(nodes: Nodes, values: Floats) -> None:
    """Add to each inner node's row of `values` the finished rows of its two children."""
    for at in range(len(nodes) - 1, -1, -1):
        if nodes[at]["test"]:
            child = nodes[at]["child"]
            for column in range(values.shape[1]):
                values[at, column] += values[child, column] + values[child + 1, column]


@kernel
def fill_depths(nodes: Nodes, depths: Longs) -> None:
    """Give each node one more than its parent has."""
    for at in range(len(nodes)):
        if nodes[at]["test"]:
            child = nodes[at]["child"]
            depths[child] = depths[child + 1] = depths[at] + 1


@kernel
def fill_paths(parents: Longs, leaves: Longs, ends: Longs, visited: Longs) -> None:
    """List the nodes from the root to each leaf, so that each list finishes at its end."""
    for at in range(len(leaves)):
        node, place = leaves[at], ends[at]
        while node >= 0:
            place -= 1
            visited[place], node = node, parents[node]
