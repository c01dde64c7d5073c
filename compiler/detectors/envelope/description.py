"""What a model's envelopes have learned."""

from anrad.compiler.detectors import Description
from anrad.model_format.detectors.envelope import NAME, Envelope, Section
from anrad.model_format.errors import some
from anrad.model_format.model import FIRST_VALUE, Model, array_bytes


def describe(model: Model) -> Description:
    section: Section = model.sections[NAME]
    facts, lines = [], []
    for envelope in section.envelopes:
        name, cells = envelope.rule.name, len(envelope.cells.keys)
        axes = [section.features[axis.feature].name for axis in envelope.rule.axes]
        capacity = float(model.thresholds_of(NAME, [name])[0, 0])
        sizes = {
            "cells": cells,
            "bytes": array_bytes(envelope),
            "cell_metres": _cell_sizes(section, envelope),
        }
        facts.append(
            {"name": name, "by": axes, "leak": envelope.leak, "capacity": capacity} | sizes
        )
        limit = (
            f"on a frame that scores over {capacity:.1f}"
            if envelope.rule.is_alone
            else f"after more than {capacity:.1f} frames well outside"
        )
        lines.append(f"envelope  {name}, by {', '.join(axes)}: {cells:,} cells; alerts {limit}")
    unjudged = [
        name for name, size in _cell_sizes(section, section.envelopes[0]).items() if not size
    ]
    doubt = f"{some(unjudged)}: no path is driven often enough to be judged; record for longer"
    return Description(
        facts={"envelopes": facts},
        lines=lines,
        sizes={"envelopes": len(facts), "cells": sum(len(e.cells.keys) for e in section.envelopes)},
        knows={f"new values of {feature.name}": feature.vocabulary for feature in section.features},
        doubts=[((), doubt)] * bool(unjudged),
    )


def _cell_sizes(section: Section, envelope: Envelope) -> dict[str, float | None]:
    """Give each route's; None for one with too few reports to be judged."""
    axes = envelope.rule.axes
    step = next((axis.step for axis in axes if axis.zooms), 0.0)
    zooms = zip(
        section.features[axes[0].feature].vocabulary, envelope.zooms[FIRST_VALUE:], strict=False
    )
    return {name: step * 2 ** int(zoom) if zoom >= 0 else None for name, zoom in zooms}
