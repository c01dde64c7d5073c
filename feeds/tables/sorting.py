"""Holds back a file whose first rows are not in the order of their clock, and gives it sorted."""

from collections.abc import Iterator, Sequence

import numpy as np

from anrad.model_format.errors import InputError
from anrad.model_format.frames import Batch, Column, Labels, frames_at, make_batch
from anrad.model_format.order import time_order

MAX_SORTED_CELLS = 100_000_000
_CELLS_A_BATCH = 1 << 19
_CELLS_OF_A_PLACE = 4  # what a row takes beside its columns


class Sorter:
    def __init__(self, file: str) -> None:
        self._file, self._cells = file, 0
        self._held: list[Batch] = []
        self._is_in_order = False

    def add(self, batch: Batch) -> Iterator[Batch]:
        if not self._held and not self._is_in_order:
            self._is_in_order = time_order(batch.stream, batch.time) is None
        if self._is_in_order:
            yield batch
            return
        self._held.append(batch)
        yield frames_at(batch, slice(0))._replace(ended=batch.ended)
        self._cells += len(batch.stream) * (len(batch.columns) + _CELLS_OF_A_PLACE)
        if self._cells > MAX_SORTED_CELLS:
            raise InputError(
                f"{self._file}: the rows are not oldest first, and too many to sort here; "
                "sort the file by its clock, or split it"
            )

    def take(self) -> Iterator[Batch]:
        held, self._held = self._held, []
        if not held:
            return
        whole = _joined(held)
        held.clear()
        order = time_order(whole.stream, whole.time)
        order = whole.time.argsort(kind="stable") if order is None else order
        size = max(_CELLS_A_BATCH // len(whole.columns), 1)
        for start in range(0, len(order), size):
            yield frames_at(whole, order[start : start + size])


def _joined(batches: Sequence[Batch]) -> Batch:
    columns = {name: _column([b.columns[name] for b in batches]) for name in batches[0].columns}
    stream, row, time = (
        np.concatenate([getattr(batch, name) for batch in batches])
        for name in ("stream", "row", "time")
    )
    context = _labels([batch.context for batch in batches])
    return make_batch(columns, stream, row, batches[-1].streams, context=context, time=time)


def _column(pieces: Sequence[Column]) -> Column:
    labels = [piece for piece in pieces if isinstance(piece, Labels)]
    return _labels(labels) if labels else np.concatenate([np.asarray(piece) for piece in pieces])


def _labels(pieces: Sequence[Labels]) -> Labels:
    index: dict[str, int] = {}
    codes = [
        np.array([*(index.setdefault(name, len(index)) for name in names), -1], np.int32)[codes]
        for codes, names in pieces
    ]
    return Labels(np.concatenate(codes), list(index))
