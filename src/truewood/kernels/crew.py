"""Threads that share work too brief for a thread pool: a job here may last a microsecond.

A job comes in *parts*. Each part has a *desk* on a board that all threads see: a ticket, the job's
arguments and the part's replies. The leader posts a job and does part 0, while a helper watches
each other desk. The leader then does any part that no helper has claimed, so a helper that the
system has put to sleep holds nothing up.
"""

import ctypes
import sys
from typing import Any

import llvmlite.binding
from numba import types

from truewood.kernels.compiling import inlined
from truewood.kernels.memory import Definition, address, intrinsic
from truewood.kernels.records import Longs

DESK = 16
"""Words in a desk, enough that no two desks share a cache line."""
ARGUMENTS, REPLIES = 1, 4
IDLE, CLAIMED, DISMISSED = 0, -1, -2
"""Tickets that name no job."""
_PATIENT_LOOKS = 20_000

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
llvmlite.binding.add_symbol("truewood_yield", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("truewood_yield", types.int32())


@intrinsic
def read_shared(_: Any, board: Any, index: Any) -> Definition:
    """A number that another thread may change at any moment."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load_atomic(address(context, builder, board, *arguments), "acquire", 8)

    return types.int64(board, types.intp), emit


@intrinsic
def _write(_: Any, board: Any, index: Any, value: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        place = address(context, builder, board, *arguments[:2])
        builder.store_atomic(arguments[2], place, "release", 8)

    return types.void(board, types.intp, types.int64), emit


@intrinsic
def _replace(_: Any, board: Any, index: Any, old: Any, new: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        place = address(context, builder, board, *arguments[:2])
        return builder.extract_value(
            builder.cmpxchg(place, *arguments[2:], "acq_rel", "acquire"), 1
        )

    return types.boolean(board, types.intp, types.int64, types.int64), emit


@inlined
def post(board: Longs, parts: int, job: int, arguments: tuple[int, int, int]) -> None:
    """Put a job, which is a number above 0, on the first `parts` desks."""
    for part in range(parts - 1, -1, -1):
        for at in range(len(arguments)):
            board[part * DESK + ARGUMENTS + at] = arguments[at]
        _write(board, part * DESK, job)


@inlined
def claim(board: Longs, part: int) -> int:
    """Take the job on a desk and return it; or else return the ticket that is there."""
    ticket = read_shared(board, part * DESK)
    return ticket if ticket <= IDLE or _replace(board, part * DESK, ticket, CLAIMED) else CLAIMED


@inlined
def finish(board: Longs, part: int) -> None:
    """Report that a claimed part is done, and its results written."""
    _write(board, part * DESK, IDLE)


@inlined
def await_job(board: Longs, part: int) -> int:
    """Claim the next job to come to a desk, or return DISMISSED."""
    looks = 0
    while True:
        ticket = claim(board, part)
        if ticket > IDLE or ticket == DISMISSED:
            return ticket
        looks += 1
        if looks > _PATIENT_LOOKS:
            _yield_core()


@inlined
def await_parts(board: Longs, parts: int) -> None:
    """Return when all the parts are finished."""
    looks = 0
    for part in range(parts):
        while read_shared(board, part * DESK) != IDLE:
            looks += 1
            if looks > _PATIENT_LOOKS:
                _yield_core()
