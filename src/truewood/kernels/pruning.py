"""Take splits back: those that do not pay for their leaves, or that a limit on leaves left out."""

from truewood.kernels.compiling import inlined, routine
from truewood.kernels.records import Sapling


@inlined
def make_leaf(sapling: Sapling, node: int) -> None:
    """Mark a node as a leaf."""
    sapling.nodes[node]["test"] = 0
    sapling.nodes[node]["child"] = node


@routine
def prune(sapling: Sapling, count: int, leaf_cost: float) -> None:
    """Keep the subtree with the least loss + leaf_cost * leaves, as weakest-link pruning does."""
    for node in range(count - 1, -1, -1):
        saving = 0.0
        if sapling.nodes[node]["test"]:
            child = sapling.nodes[node]["child"]
            saving = (
                sapling.gains[node] - leaf_cost + sapling.gains[child] + sapling.gains[child + 1]
            )
        if saving <= 0:
            make_leaf(sapling, node)
        sapling.gains[node] = max(saving, 0.0)


@routine
def drop_unreachable(sapling: Sapling, count: int) -> int:
    """Close up the nodes that can still be reached from the root; return how many there are."""
    nodes, numbers = sapling.nodes, sapling.depths
    for node in range(count):
        numbers[node] = 0 if node == 0 else -1
    kept = 0
    for node in range(count):
        if numbers[node] >= 0:
            numbers[node] = kept
            kept += 1
            if nodes[node]["test"]:
                numbers[nodes[node]["child"]] = numbers[nodes[node]["child"] + 1] = 0
    for node in range(count):
        to = numbers[node]
        if to >= 0:
            nodes[to]["key"] = nodes[node]["key"]
            nodes[to]["test"] = nodes[node]["test"]
            nodes[to]["child"] = numbers[nodes[node]["child"]]
            sapling.starts[to], sapling.sizes[to] = sapling.starts[node], sapling.sizes[node]
            sapling.floors[to], sapling.ceilings[to] = sapling.floors[node], sapling.ceilings[node]
    return kept
