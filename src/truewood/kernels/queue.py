"""A binary heap of nodes, largest gain first, for trees with a limit on their leaves."""

from truewood.kernels.compiling import routine
from truewood.kernels.records import Floats, Ints


@routine
def push(queue: Ints, size: int, gains: Floats, node: int) -> None:
    """Add `node` to a queue of `size` nodes."""
    at = size
    while at and gains[queue[(at - 1) // 2]] < gains[node]:
        queue[at] = queue[(at - 1) // 2]
        at = (at - 1) // 2
    queue[at] = node


@routine
def pop(queue: Ints, size: int, gains: Floats) -> int:
    """Remove and return the best of a queue of `size` nodes."""
    best, last, at = queue[0], queue[size - 1], 0
    while 2 * at + 2 < size:
        child = 2 * at + 1
        child += child + 2 < size and gains[queue[child + 1]] > gains[queue[child]]
        if gains[queue[child]] <= gains[last]:
            break
        queue[at] = queue[child]
        at = child
    queue[at] = last
    return int(best)
