"""anrad inspect: what a model's envelopes have learned."""

from collections.abc import Iterator
from typing import Any

from anrad.model_format.envelopes import Envelope, envelope_bytes
from anrad.model_format.model import FIRST_VALUE, Atlas


def describe_atlas(atlas: Atlas) -> list[dict[str, Any]]:
    return [
        {
            "name": own.rule.name,
            "by": [atlas.features[axis.feature].name for axis in own.rule.axes],
            "cells": len(own.cells.keys),
            "bytes": envelope_bytes(own),
            "leak": own.leak,
            "capacity": own.capacity,
            "cell_metres": _cell_sizes(atlas, own),
        }
        for own in atlas.envelopes
    ]


def _cell_sizes(atlas: Atlas, envelope: Envelope) -> dict[str, float | None]:
    """Give each route's; None for one with too few reports to be judged."""
    axes = envelope.rule.axes
    step = next((axis.step for axis in axes if axis.zooms), 0.0)
    zooms = zip(
        atlas.features[axes[0].feature].vocabulary, envelope.zooms[FIRST_VALUE:], strict=False
    )
    return {name: step * 2 ** int(zoom) if zoom >= 0 else None for name, zoom in zooms}


def atlas_text(envelopes: list[dict[str, Any]]) -> Iterator[str]:
    for own in envelopes:
        yield (
            f"envelope  {own['name']}, by {', '.join(own['by'])}: {own['cells']:,} cells; "
            f"alerts after more than {own['capacity']:.1f} frames well outside"
        )
