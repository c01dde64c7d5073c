"""Scores mixes by their distances to prototypes, in C. It keeps nothing about processes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from anrad.model_format.arrays import F32, U16, Array
from anrad.model_format.detectors.rsrng import DISCRIMINANT, MIX_WIDTH, Judge
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.native import INSTRUCTION_SETS, pointer, struct_dtype

# Added to a squared distance before its root, which would magnify rounding near 0.
SOFTENING = 1e-4


class Judges:
    def __init__(self, judges: Sequence[Judge], instructions: str = INSTRUCTION_SETS[-1]) -> None:
        self._borrowed = [_tables(judge) for judge in judges]  # C points into these
        self._judges = ffi.new("anrad_judge[]", self._borrowed)
        self._instructions = INSTRUCTION_SETS.index(instructions)

    def score(self, counts: U16, which: Array | int = 0, width: int = MIX_WIDTH) -> F32:
        """Score each mix with its judge, or as 0 for judge -1. Columns from `width` on are 0."""
        scores = np.empty(len(counts), np.float32)
        judges = pointer(np.full(len(counts), which, np.int32))
        mixes = pointer(counts), len(counts), min(width, MIX_WIDTH)
        lib.anrad_judge_mixes(self._judges, judges, *mixes, self._instructions, pointer(scores))
        return scores


def directions(counts: Array, roots: int, ignored: U16) -> F32:
    """Give mixes as a judge sees them."""
    vectors = _rooted(roots)[counts]
    vectors[..., ignored] = 0
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1), np.float32)


@cache
def _rooted(roots: int) -> F32:
    rooted: F32 = (np.arange(lib.ANRAD_MIX_MOST_CALLS + 1) ** 0.5**roots).astype(np.float32)
    return rooted


def _tables(judge: Judge) -> dict[str, Any]:
    columns = np.zeros(MIX_WIDTH, struct_dtype(ffi.typeof("anrad_column")))
    columns["relevance"], columns["row"] = judge.other_relevance, -1
    columns["relevance"][judge.symbols] = judge.relevance
    columns["row"][judge.symbols] = range(len(judge.symbols))
    columns["is_ignored"][judge.ignored] = 1
    # The last tile is filled up with prototypes that weigh nothing, or that are never the nearest.
    count = len(judge.terms)
    padded = count + -count % lib.ANRAD_JUDGE_TILE
    prototypes = _aligned(len(judge.symbols), padded)
    prototypes[:, :count] = judge.prototypes.reshape(-1, count)
    terms = np.full(padded, 0 if judge.readout == DISCRIMINANT else np.inf, np.float32)
    terms[:count] = judge.terms
    return {
        "columns": ffi.from_buffer("anrad_column[]", columns),
        "rooted": pointer(_rooted(judge.roots)),
        "prototypes": pointer(prototypes),
        "sizes": pointer((judge.relevance[:, None] * prototypes**2).sum(axis=0)),
        "terms": pointer(terms),
        "prototype_count": padded,
        "doubt": judge.doubt,
        "readout": judge.readout,
        "bias": judge.bias,
        "softening": SOFTENING,
    }


def _aligned(rows: int, columns: int) -> F32:
    lanes = 16
    room = np.zeros(rows * columns + lanes, np.float32)
    start = -int(ffi.cast("uintptr_t", pointer(room))) // room.itemsize % lanes
    return room[start : start + rows * columns].reshape(rows, columns)
