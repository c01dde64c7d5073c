"""The calls that weighed most in a verdict on a mix, in words."""

from collections.abc import Sequence

import numpy as np

from anrad.model_format.arrays import F32, U16
from anrad.model_format.detectors.rsrng import MIX_WIDTH, Judge, Mixing
from anrad.model_format.model import FIRST_VALUE
from anrad.runtime_c.alerting.reasons import MOST_REASONS, Reason
from anrad.runtime_c.detectors.rsrng.judges import directions

_WORTH_TELLING = 0.1  # of the weight of the first reason


def column_name(symbol: int, names: Sequence[str]) -> str:
    if symbol == MIX_WIDTH - 1 and len(names) + FIRST_VALUE > MIX_WIDTH:
        return "other calls"
    return names[symbol - FIRST_VALUE] if symbol >= FIRST_VALUE else "an empty cell"


def mix_reasons(
    counts: U16, mixing: Mixing, accuser: Judge, names: Sequence[str]
) -> dict[int, Reason]:
    """Compare a mix with the normal prototype that is most like it. Give reasons by
    symbol; calls that rose come first."""
    normal = mixing.shares
    mix = directions(counts, normal.roots, normal.ignored)
    prototypes = normal.prototypes.reshape(len(normal.symbols), -1)
    usual = np.zeros_like(mix)
    usual[normal.symbols] = prototypes[
        :, ((prototypes - mix[normal.symbols, None]) ** 2).sum(axis=0).argmin()
    ]
    weights = _relevance(accuser) * (mix - usual) ** 2
    order = np.argsort(-weights, kind="stable")
    heavy = order[weights[order] >= max(_WORTH_TELLING * weights[order[0]], 1e-12)].tolist()
    calls = int(counts.sum())
    heeded = 1 - counts[normal.ignored].sum() / calls
    reasons = {}
    for symbol in sorted(heavy, key=lambda symbol: mix[symbol] < usual[symbol])[:MOST_REASONS]:
        name = column_name(symbol, names)
        seen, expected = _percent(counts[symbol] / calls), _percent(heeded * usual[symbol] ** 2)
        text = f"{name} is {seen} of calls, usually {expected}"
        weight = float(weights[symbol] / weights.sum())
        reasons[symbol] = Reason(f"share of {name}", weight, expected, seen, text)
    return reasons


def _relevance(judge: Judge) -> F32:
    relevance = np.full(MIX_WIDTH, judge.other_relevance, np.float32)
    relevance[judge.symbols] = judge.relevance
    return relevance


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.0005 <= share < 0.0095 else f"{share:.0%}"
