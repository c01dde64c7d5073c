"""Frames from arrays in memory, for the Python API."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from itertools import count
from typing import Any, cast

import numpy as np

from anrad.model_format.arrays import F64, I64, Array
from anrad.model_format.errors import InputError
from anrad.model_format.frames import (
    Batch,
    Column,
    Labels,
    Stream,
    column_key,
    frames_at,
    make_batch,
)
from anrad.model_format.model import Feature
from anrad.model_format.order import time_order

Values = Array | Sequence[Any]
Data = Mapping[str, Values] | Values


def named_columns(data: Data) -> dict[str, Array]:
    """Take columns by name, or the columns of an array as x0, x1 and so on."""
    if hasattr(data, "items"):  # a pandas data frame is no Mapping, but has its items()
        columns = {str(name): _as_array(values) for name, values in data.items()}
    elif names := _column_names(data):
        columns = {name: _as_array(cast(Mapping[str, Any], data)[name]) for name in names}
    else:
        table = _as_array(data)
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2:
            raise InputError(f"the data has {table.ndim} dimensions; give one or two")
        columns = {f"x{index}": column for index, column in enumerate(table.T)}
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or len(shapes.pop()) != 1:
        raise InputError("give one or more flat columns of the same length")
    return columns


def _column_names(data: Any) -> Sequence[str]:
    """Of a table of Arrow or Polars, or of an array of records."""
    named = getattr(data, "column_names", None) or getattr(data, "columns", None)
    return named or getattr(getattr(data, "dtype", None), "names", None) or ()


def infer_features(columns: Mapping[str, Array], categorical: Collection[str]) -> list[Feature]:
    if unknown := set(categorical) - set(columns):
        raise InputError(f"categorical names no column: {', '.join(sorted(unknown))}")
    for name, values in columns.items():
        if values.dtype.kind == "M" or any(isinstance(value, date) for value in values[:1]):
            raise InputError(f"column {name!r} is a clock, and would alarm for ever; leave it out")
    return [
        Feature(name, name not in categorical and _holds_numbers(values))
        for name, values in columns.items()
    ]


def batch_from_arrays(
    columns: Mapping[str, Array],
    features: Sequence[Feature],
    stream: Values | None,
    context: Values | None,
    time: Values | None,
) -> Batch:
    """Make one batch of all the rows. Its streams are left open."""
    by_key = {column_key(name): values for name, values in columns.items()}
    size = len(next(iter(columns.values())))
    converted: dict[str, Column] = {}
    for feature in features:
        values = by_key.get(column_key(feature.name))
        if values is None:
            raise InputError(f"the model needs a column named {feature.name!r}")
        converted[feature.name] = (
            _numbers(values, feature.name) if feature.numeric else _labels(values)
        )
    for name, given in ("stream", stream), ("context", context), ("time", time):
        if given is not None and np.shape(given) != (size,):
            raise InputError(f"{name} needs one value for each of the {size} rows")
    ids = Labels(np.zeros(size, np.int32), [""]) if stream is None else _labels(_as_array(stream))
    if (ids.codes < 0).any():
        raise InputError(f"row {np.argmax(ids.codes < 0) + 1} names no stream")
    return make_batch(
        converted,
        ids.codes,
        np.arange(1, size + 1),
        [Stream("", name) for name in ids.names],
        context=None if context is None else _labels(_as_array(context)),
        time=None if time is None else _seconds(_as_array(time)),
    )


def oldest_first(batch: Batch) -> tuple[Batch, I64 | None]:
    """Give the batch in the order of its clock, and where its frames were if they have moved."""
    order = time_order(batch.stream, batch.time)
    return batch if order is None else frames_at(batch, order), order


def _as_array(values: Any) -> Array:
    if hasattr(values, "isna") and values.dtype.kind in "Ob":  # pandas has its own missing values
        return np.where(values.isna(), cast(Any, None), np.asarray(values, object))
    # Left to itself, numpy turns the numbers and NaNs of a mixed list into text.
    return np.asarray(values, None if hasattr(values, "__array__") else object)


def _holds_numbers(values: Array) -> bool:
    if values.dtype.kind != "O":
        return values.dtype.kind in "iuf"
    return not any(issubclass(kind, str | bytes | bool) for kind in set(map(type, values)))


def _numbers(values: Array, name: str) -> F64:
    try:
        return values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"column {name!r} should hold numbers: {error}") from error


def _seconds(values: Array) -> F64:
    if values.dtype.kind == "M":
        values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return _numbers(values, "time")


def _labels(values: Array) -> Labels:
    if values.dtype.kind in "iu" and len(values) and 0 <= values.min() <= values.max() < 4096:
        # Call numbers are their own codes, which saves sorting them.
        return Labels(values.astype(np.int32), [str(n) for n in range(int(values.max()) + 1)])
    if values.dtype.kind in "biuf":
        unique, codes = np.unique(values, return_inverse=True)
        distinct = unique.tolist()
    else:
        code_of: dict[Any, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(code_of.__getitem__, values.tolist()), np.int32, len(values))
        distinct = list(code_of)
    texts = [_text(value) for value in distinct]
    index = {text: code for code, text in enumerate(dict.fromkeys(filter(None, texts)))}
    return Labels(np.array([index.get(text, -1) for text in texts], np.int32)[codes], list(index))


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a column of codes turns into floats once it has a hole
    return str(value).strip()
