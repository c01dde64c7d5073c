"""What the readers of one feed share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from anrad.feeds.source import Source
from anrad.feeds.streams import StreamTable
from anrad.feeds.troubles import BAD_LINE, Troubles
from anrad.model_format.detectors import envelope
from anrad.model_format.errors import InputError
from anrad.model_format.frames import CALL, Batch, Column, Labels, is_calls, make_batch
from anrad.model_format.model import TABLE, Feature, Model, Reading, Role

if TYPE_CHECKING:
    from anrad.feeds.tables.layout import Layout
    from anrad.feeds.workers import Workers

CALL_FEATURES = (Feature(CALL, numeric=False),)


class Hints(NamedTuple):
    """What the user says of a table's columns at compile time."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()
    roles: Sequence[Role] = ()
    subject: str | None = None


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
        self.troubles = Troubles()
        self.envelopes: envelope.Section | None = None  # the model's envelopes, or those to learn
        self.most_streams = 0  # set for a live feed
        self.contexts: Sequence[str] = ()  # that the model knows
        self.last_layout: Layout | None = None  # of a live table
        self.workers: Workers | None = None  # with them, recorded calls come as runs
        known = features[0].vocabulary if features else ()
        self._calls_are_numbers = known[0].isdigit() if known else None

    def follow(self, model: Model) -> None:
        """Read input as the model's was read."""
        self.reading = model.reading._replace(format=self.reading.format)
        self.features, self.envelopes = model.features, model.sections.get(envelope.NAME)
        self.contexts = [context.name for context in model.contexts]

    def needed_columns(self) -> list[str]:
        hints, reading = self.hints, self.reading
        if self.features is None:
            roles = [role.column for role in hints.roles]
            names = [*hints.ignore, *hints.categorical, *hints.keep, *roles]
        elif reading.subject == TABLE:
            names = [feature.name for feature in self.features]
        else:
            names = [role.column for role in reading.roles]
        return [
            name
            for name in [reading.stream, reading.time, reading.context, *reading.tags, *names]
            if name
        ]

    def pass_over(self, source: Source, what: str, count: int = 1) -> None:
        self.troubles.note(BAD_LINE, count, f"{source.path}: {what}")

    def refuse(self, source: Source, what: str, count: int = 1) -> None:
        """A stored file can be mended, but a live feed must go on."""
        if not source.is_live:
            raise InputError(f"{source.path}: {what}")
        self.pass_over(source, what, count)

    def expect_calls(self, file: str, first_call: str | None) -> None:
        """Refuse a file of system calls that the model, or the files before it, cannot match."""
        if self.features is None:
            reading = self.reading
            if any([reading.stream, reading.time, reading.context, *self.hints]):
                raise InputError(f"{file}: system calls have no columns; drop the column options")
            self.features = CALL_FEATURES
        if not is_calls(self.features):
            raise InputError(f"{file}: holds system calls, but other input was expected")
        if first_call is None:
            return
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
            for feature in [
                *(self.features or ()),
                *(self.envelopes.features if self.envelopes else ()),
            ]
        }
        return make_batch(columns, stream, row, self.table.streams, self.table.take_ended())
