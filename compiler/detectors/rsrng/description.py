"""What each context's judges of mixes have learned."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.compiler.detectors import Description
from anrad.model_format.arrays import F64, Array
from anrad.model_format.detectors.rsrng import NAME, SIGNALS, Judge, Mixing
from anrad.model_format.model import Model, array_bytes
from anrad.runtime_c.detectors.rsrng.reasons import column_name

_CALLS_SHOWN = 10


def describe(model: Model) -> Description:
    mixings: tuple[Mixing, ...] = model.sections[NAME].mixings
    facts = [_facts(mixing, model.features[0].vocabulary) for mixing in mixings]
    least = model.thresholds_of(NAME, SIGNALS[2:]).min(axis=1)
    alike = [index for index, mixing in enumerate(mixings) if mixing.attacks and least[index] > 1]
    doubt = "some normal work looks like the attacks, so their like ranks high but seldom alerts"
    return Description(
        contexts=[({"mixes": context}, list(_lines(context))) for context in facts],
        sizes={
            "prototypes": sum(len(m.kinds.terms) + len(m.shares.terms) for m in mixings),
            "prototypes against attacks": sum(len(m.attacks.terms) for m in mixings if m.attacks),
        },
        doubts=[(alike, doubt)] * bool(alike),
    )


def _facts(mixing: Mixing, names: Sequence[str]) -> dict[str, Any]:
    relevance = _relevance(mixing)
    known = np.flatnonzero((mixing.calls > 0) | (relevance > 0))
    frequency_ranks = _ranks(mixing.calls[known])
    calls = [
        {
            "call": column_name(symbol, names),
            "relevance_rank": rank,
            "relevance": float(relevance[symbol]),
            "frequency_rank": frequency_rank,
            "frequency": float(mixing.calls[symbol] / max(mixing.calls.sum(), 1)),
        }
        for symbol, rank, frequency_rank in zip(
            known.tolist(), _ranks(relevance[known]), frequency_ranks, strict=True
        )
    ]
    return {
        "bytes": array_bytes(mixing),
        "kinds": {"prototypes": len(mixing.kinds.terms)},
        "shares": _sizes(mixing.shares),
        "attacks": mixing.attacks and _sizes(mixing.attacks),
        "calls": sorted(calls, key=lambda call: call["relevance_rank"]),
    }


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    yield f"mixes, kinds of call: {facts['kinds']['prototypes']} prototypes"
    for name in "shares", "attacks":
        if judge := facts[name]:
            yield f"mixes, {name}: {judge['prototypes']} prototypes of {judge['calls']} calls"
    basis = "attacks from normal work" if facts["attacks"] else "kinds of normal work apart"
    yield f"the calls that best tell {basis}:"
    yield "relevance rank  frequency rank  call"
    for call in facts["calls"][:_CALLS_SHOWN]:
        yield f"{call['relevance_rank']:>14}  {call['frequency_rank']:>14}  {call['call']}"


def _sizes(judge: Judge) -> dict[str, Any]:
    return {"prototypes": len(judge.terms), "calls": len(judge.symbols)}


def _relevance(mixing: Mixing) -> F64:
    """Without attacks none is learned: give each call's part in the spread of the prototypes."""
    judge = mixing.attacks or mixing.shares
    spread = judge.prototypes.reshape(len(judge.symbols), -1).var(axis=1)
    relevance = np.zeros(len(mixing.calls))
    relevance[judge.symbols] = judge.relevance if mixing.attacks else spread
    return relevance / (relevance.sum() or 1)


def _ranks(values: Array) -> list[int]:
    return [*(np.argsort(-values, kind="stable").argsort() + 1).tolist()]
