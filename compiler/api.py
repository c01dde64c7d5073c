"""Compiling a model from arrays. See docs/python.md."""

import warnings
from collections.abc import Collection, Sequence

from anrad.compiler.settings import PRESETS
from anrad.compiler.summary import doubts
from anrad.compiler.training import train
from anrad.compiler.updating import earlier_of, update
from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch
from anrad.model_format.from_arrays import (
    Data,
    Values,
    batch_from_arrays,
    infer_features,
    named_columns,
    oldest_first,
)
from anrad.model_format.model import MAX_FEATURES, Feature, ModelFile, Reading


def compile_arrays(
    data: Data,
    *,
    stream: Values | None = None,
    context: Values | None = None,
    time: Values | None = None,
    categorical: Collection[str] = (),
    preset: str = "default",
    budget: float | None = None,
    attacks: Data | None = None,
    attack_stream: Values | None = None,
) -> ModelFile:
    """Learn from normal rows. Doubts about the data are raised as warnings."""
    if preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; give one of {', '.join(PRESETS)}")
    columns = named_columns(data)
    if len(columns) > MAX_FEATURES:
        raise InputError(f"the data has more than {MAX_FEATURES} columns")
    features = infer_features(columns, categorical)
    batch = batch_from_arrays(columns, features, stream, context, time)
    if not len(batch.stream):
        raise InputError("the data has no rows")

    def read_attacks(known: Sequence[Feature]) -> list[Batch]:
        columns = named_columns(() if attacks is None else attacks)
        return [batch_from_arrays(columns, known, attack_stream, None, None)]

    reader = None if attacks is None else read_attacks
    stored = train(
        [oldest_first(batch)[0]], features, Reading(), PRESETS[preset], budget, attacks=reader
    )
    return _with_warnings(stored)


def update_arrays(
    stored: ModelFile,
    data: Data,
    *,
    stream: Values | None = None,
    context: Values | None = None,
    time: Values | None = None,
) -> ModelFile:
    """Merge normal rows into a model, as one more episode."""
    batch = batch_from_arrays(named_columns(data), stored.model.features, stream, context, time)
    if not len(batch.stream):
        raise InputError("the data has no rows")
    return _with_warnings(update(earlier_of(stored, "the model"), [oldest_first(batch)[0]]))


def _with_warnings(stored: ModelFile) -> ModelFile:
    for doubt in doubts(stored.model):
        warnings.warn(doubt, stacklevel=3)
    return stored
