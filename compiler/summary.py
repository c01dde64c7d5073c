"""What the compiler says about a finished model."""

from itertools import starmap

from anrad.compiler.calibration.budget import upper_bound
from anrad.compiler.detectors import descriptions
from anrad.model_format.errors import some
from anrad.model_format.model import Budget, Model, scoring_bytes

_FEW_FRAMES = 1000


def summary(model: Model) -> list[str]:
    sizes = [pair for part in descriptions(model) for pair in part.sizes.items() if pair[1]]
    tables = f"{scoring_bytes(model) / 1000:,.0f} kB of scoring tables"
    return [
        f"learned from {_count('frames', model.contexts[0].frames)} "
        f"of {_count('features', len(model.features))}",
        ", ".join([*starmap(_count, sizes), tables]),
        _false_alarms(model.budget),
    ]


def doubts(model: Model) -> list[str]:
    """List the reasons not to trust a model."""
    small = [index for index, context in enumerate(model.contexts) if context.frames < _FEW_FRAMES]
    doubt = f"too little data to trust, under {_FEW_FRAMES:,} frames; record for longer"
    found = [(small, doubt)] if small else []
    found += ((list(about), text) for part in descriptions(model) for about, text in part.doubts)
    names = [context.name or "the general network" for context in model.contexts]
    return [
        f"{some([names[index] for index in about])}: {text}" if about and len(names) > 1 else text
        for about, text in found
    ]


def _false_alarms(budget: Budget) -> str:
    verdict = "meets" if budget.vouched <= budget.wanted else "is too short to show"
    exposure = upper_bound(budget.held_out_alerts) / budget.vouched
    if budget.vouched > budget.wanted >= max(budget.held_out_alerts, upper_bound(0)) / exposure:
        verdict = "suggests, but cannot prove,"
    rate = f"{budget.vouched:,.0f}" if budget.vouched >= 10 else f"{budget.vouched:.2g}"
    raised = f", after {_count('alerts', budget.held_out_alerts)} on held-out blocks"
    return (
        f"false alarms: the data {verdict} the budget of {budget.wanted:g} {budget.unit}; "
        f"it vouches for at most {rate} {budget.unit}{raised if budget.held_out_alerts else ''}"
    )


def _count(plural: str, number: int) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"
