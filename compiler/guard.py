"""Learns where a stream of system calls can be held to a much tighter threshold.

A restart that training saw once is hundreds of strange calls when it is held out, and the ordinary
buckets must stand clear of it. But it does not begin just after a request has been read, which is
where an exploit does. So each such place gets a threshold of its own, and a list of the powerful
calls that held-out data never made out of place there.
"""

import math
from itertools import starmap

from anrad.compiler.calibration import CLEARANCE
from anrad.compiler.episode import Episode
from anrad.compiler.held_out import HeldOut
from anrad.model_format.frames import is_calls_by_name
from anrad.model_format.model import (
    EMPTY,
    FIRST_VALUE,
    MAX_CAPACITY,
    MAX_VALUES,
    SCORE_ONE,
    Bucket,
    Decision,
    Feature,
    Guard,
    Place,
)

# What an intruder needs, and a busy service seldom does in a new place: reach out, list folders,
# make files runnable or replace them, gain rights, and enter other processes or the kernel.
POWERFUL_CALLS = (
    *("connect", "bind", "listen", "getdents", "getdents64"),
    *("chmod", "fchmod", "fchmodat", "fchmodat2", "chown", "fchown", "fchownat", "memfd_create"),
    *("link", "linkat", "symlink", "symlinkat", "mknod", "mknodat", "execve", "execveat"),
    *("setuid", "setreuid", "setresuid", "capset", "chroot", "pivot_root", "mount", "move_mount"),
    *("setns", "unshare", "ptrace", "process_vm_writev", "init_module", "finit_module", "bpf"),
    *("io_uring_setup", "userfaultfd", "keyctl"),
)

_INPUT_CALLS = ("recvfrom", "recvmsg", "recvmmsg", "recv", "read", "readv")
_FEWEST_INPUTS = 100  # fewer say too little about what follows one
_REACH = 4
_FRAMES_TO_ALERT = 8  # one unfamiliar turn spoils the five windows after it, so more than that
_SETTLING_FRAMES = 16
_OUT_OF_PLACE = 0.25  # of the way from the leak to 1: most of the frame's lexicons are unseen
_CALM_SECONDS = 10.0
_ROUTINE_RUNS = 50  # for each kind of call that was ever out of place, and for at least four
_ROUTINE_FRAMES = 4000  # of a run, at most


def with_powerful_calls(features: tuple[Feature, ...]) -> tuple[Feature, ...]:
    """Give the powerful calls symbols, even those that training never saw."""
    if not is_calls_by_name(features):
        return features
    known = features[0].vocabulary
    missing = [name for name in POWERFUL_CALLS if name not in known]
    return (features[0]._replace(vocabulary=(*known, *missing)[:MAX_VALUES]),)


def _is_routine(held_out: HeldOut, kinds_out_of_place: int) -> bool:
    """Hundreds of short runs that hardly ever stray show that any other stray call is news."""
    is_short = held_out.frames <= _ROUTINE_FRAMES * held_out.runs
    return is_short and held_out.runs >= _ROUTINE_RUNS * max(kinds_out_of_place, 4)


def add_guard(
    decision: Decision, held_out: HeldOut, calls: Feature, old: Decision | None, episode: Episode
) -> Decision:
    if old and not old.guard:
        return decision
    earlier = old.guard if old else None
    symbols = {name: symbol for symbol, name in enumerate(calls.vocabulary, FIRST_VALUE)}
    powerful = {symbols[name] for name in POWERFUL_CALLS if name in symbols}
    inputs = [symbols[name] for name in _INPUT_CALLS if name in symbols]
    inputs = [symbol for symbol in inputs if held_out.symbol_counts[symbol] >= _FEWEST_INPUTS]
    inputs = list(dict.fromkeys([*(earlier.inputs if earlier else ()), *inputs]))
    bucket = Bucket((decision.typical + SCORE_ONE) // 2, MAX_CAPACITY)
    room = SCORE_ONE - bucket.leak
    guard = Guard(
        symbols=FIRST_VALUE + len(symbols),
        inputs=tuple(inputs),
        reach=_REACH,
        places=(Place(MAX_CAPACITY, ()),) * (1 + _REACH * len(inputs)),
        settling_frames=_SETTLING_FRAMES,
        out_of_place=bucket.leak + round(_OUT_OF_PLACE * room),
        calm_seconds=_CALM_SECONDS,
    )
    met = held_out.places_met(decision._replace(buckets=(bucket,), guard=guard))

    if earlier:
        powerful = set(earlier.places[0].forbidden)
    elif _is_routine(held_out, len(set().union(*(own for _, own in met)))):
        powerful = {EMPTY, *symbols.values()}
    elif not powerful:
        return decision

    def place(index: int, alike: list[tuple[int, set[int]]]) -> Place:
        before = earlier.places[index] if earlier and index < len(earlier.places) else None
        highest = max(level for level, _ in alike)
        capacity = max(CLEARANCE * highest, (_FRAMES_TO_ALERT - 1) * room)
        capacity = episode.threshold(float(before.capacity) if before else None, capacity)
        forbidden = set(before.forbidden) if before else powerful
        if not episode.is_unattended:
            forbidden = forbidden.difference(*(own for _, own in alike))
        return Place(math.ceil(capacity), tuple(sorted(forbidden)))

    # What happened close to an input call is allowed further from it too.
    near = [
        met[first : first + n + 1] for first in range(1, len(met), _REACH) for n in range(_REACH)
    ]
    places = (place(0, met)._replace(capacity=MAX_CAPACITY), *starmap(place, enumerate(near, 1)))
    return decision._replace(
        buckets=(*decision.buckets, bucket), guard=guard._replace(places=places)
    )
