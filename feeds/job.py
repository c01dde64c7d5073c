"""What the readers of one feed share."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from anrad.feeds.streams import StreamTable
from anrad.model_format.errors import InputError
from anrad.model_format.frames import CALL, Batch, Column, Labels, is_calls, make_batch
from anrad.model_format.model import Feature, Reading

CALL_FEATURES = (Feature(CALL, numeric=False),)


class Hints(NamedTuple):
    """What the user says of a table's columns at compile time."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()


class Job:
    """With no `features`, the first file settles them, and `reading` with them."""

    def __init__(
        self,
        files: Sequence[str],
        reading: Reading,
        features: Sequence[Feature] | None,
        hints: Hints,
        warn: Callable[[str], None],
    ) -> None:
        self.files = files
        self.reading = reading
        self.features = features
        self.hints = hints
        self.warn = warn
        self.table = StreamTable()
        known = features[0].vocabulary if features else ()
        self._calls_are_numbers = known[0].isdigit() if known else None

    def expect_calls(self, file: str, first_call: str) -> None:
        """Refuse a file of system calls that the model, or the files before it, cannot match."""
        if self.features is None:
            reading = self.reading
            if any([reading.stream, reading.time, reading.context, *self.hints]):
                raise InputError(f"{file}: system calls have no columns; drop the column options")
            self.features = CALL_FEATURES
        if not is_calls(self.features):
            raise InputError(f"{file}: holds system calls, but a table was expected")
        if self._calls_are_numbers is None:
            self._calls_are_numbers = first_call.isdigit()
        if self._calls_are_numbers != first_call.isdigit():
            found, wanted = ("name", "number") if self._calls_are_numbers else ("number", "name")
            raise InputError(
                f"{file}: gives calls by {found}, but they were expected by {wanted}; "
                "use one kind for training and scoring"
            )

    def closing_batch(self) -> Batch:
        """Make a batch of no frames, which only ends the streams that were closed."""
        stream, row = np.zeros(0, np.int32), np.zeros(0, np.int64)
        columns: dict[str, Column] = {
            feature.name: np.zeros(0) if feature.numeric else Labels(stream, ())
            for feature in self.features or ()
        }
        return make_batch(columns, stream, row, self.table.streams, self.table.take_ended())
