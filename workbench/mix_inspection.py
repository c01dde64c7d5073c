"""anrad inspect: what a context's judges of mixes have learned."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anrad.model_format.arrays import F64, Array
from anrad.model_format.mixing import Alarm, Mixing, mixing_bytes
from anrad.runtime_c.mix_reasons import column_name

_CALLS_SHOWN = 10


def describe_mixing(mixing: Mixing, names: Sequence[str]) -> dict[str, Any]:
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
        "bytes": mixing_bytes(mixing),
        "kinds": {"prototypes": len(mixing.kinds.terms)},
        "shares": _describe_alarm(mixing.shares),
        "attacks": mixing.attacks and _describe_alarm(mixing.attacks),
        "calls": sorted(calls, key=lambda call: call["relevance_rank"]),
    }


def mixing_text(facts: dict[str, Any]) -> Iterator[str]:
    yield f"  mixes, kinds of call: {facts['kinds']['prototypes']} prototypes"
    for name in "shares", "attacks":
        if alarm := facts[name]:
            yield (
                f"  mixes, {name}: {alarm['prototypes']} prototypes of {alarm['calls']} calls; "
                f"threshold {alarm['settled']:.3f}, or {alarm['unsettled']:.3f} at a start or end"
            )
    basis = "attacks from normal work" if facts["attacks"] else "kinds of normal work apart"
    yield f"  the calls that best tell {basis}:"
    yield "  relevance rank  frequency rank  call"
    for call in facts["calls"][:_CALLS_SHOWN]:
        yield f"  {call['relevance_rank']:>14}  {call['frequency_rank']:>14}  {call['call']}"


def _describe_alarm(alarm: Alarm) -> dict[str, Any]:
    sizes = {"prototypes": len(alarm.judge.terms), "calls": len(alarm.judge.symbols)}
    return sizes | {"settled": alarm.settled, "unsettled": alarm.unsettled}


def _relevance(mixing: Mixing) -> F64:
    """Without attacks none is learned: give each call's part in the spread of the prototypes."""
    judge = (mixing.attacks or mixing.shares).judge
    spread = judge.prototypes.reshape(len(judge.symbols), -1).var(axis=1)
    relevance = np.zeros(len(mixing.calls))
    relevance[judge.symbols] = judge.relevance if mixing.attacks else spread
    return relevance / (relevance.sum() or 1)


def _ranks(values: Array) -> list[int]:
    return [*(np.argsort(-values, kind="stable").argsort() + 1).tolist()]
