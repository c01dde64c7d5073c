"""The effects of the training input, gathered by shape so that memory does not follow the input."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anrad.compiler.detectors.effects.generalisation import CLOSED_FOLDERS, SEVERAL
from anrad.compiler.hosts import joined
from anrad.compiler.store.array_file import ArrayFile
from anrad.compiler.store.folds import Folds
from anrad.model_format.arrays import Array
from anrad.model_format.detectors.effects import MAX_RULES, Allowance, Rule
from anrad.model_format.effects import ACTIONS, CREATE, PACED, RUN
from anrad.model_format.frames import Batch, context_at
from anrad.model_format.objects import Sensitivity
from anrad.model_format.patterns import (
    ANY_FOLDERS,
    ANY_NAME,
    address_of,
    literal,
    name_of,
    without_host,
)
from anrad.runtime_c.native import Frames

_MOST_IN_A_FOLDER, _MOST_MADE, _MOST_FOLDERS = 1024, 4096, 64
_RECORDS_A_PIECE = 1 << 14
_RECORD = np.dtype([("index", np.int32), ("pace", np.int32), ("row", np.int64), ("time", float)])
_GENERATED = re.compile(r"(?<![^\W_])(?=[^\W_]*\d)(?=\d*[^\W\d_])[^\W_]{16}")
_TEMPORARY, _WORD = re.compile(r"\.?te?mp.{6}"), re.compile(r"\w{6,}")
_NUMBER = re.compile(r"\d{3}|(?<![^\W_])\d+(?![^\W_])")


@dataclass(slots=True)
class Observation:
    program: str
    rule: Rule
    example: str
    is_exact: bool  # it is never generalised
    row: int  # where it first stood
    time: float
    blocks: int = 0  # a bit for each block that has it
    host: str = ""  # of the example
    done_by: str = ""  # that host, or SEVERAL_HOSTS
    as_written: tuple[str, ...] = ()  # the example's own patterns, if the rule's has HOST in it
    has_worked: bool = False

    def rules_in(self, allowance: Allowance) -> Iterator[Rule]:
        return allowance.rules_for(self.rule.access, self.example, self.is_exact, self.host)


class Observations:
    def __init__(self) -> None:
        self.programs: set[str] = set()  # that a feed which sees effects has watched
        self.all: list[Observation] = []
        self._indexes: dict[tuple[str, Rule], int] = {}
        self._names: dict[tuple[str, str, str], set[str]] = defaultdict(set)  # in each folder
        self._made: dict[str, None] = {}  # lately, under a random name
        self._sensitivity = Sensitivity()
        self._file = ArrayFile()
        self._records: list[tuple[int, int, int, float]] = []

    def close(self) -> None:
        self._file.close()

    def add(self, batch: Batch, frames: Frames) -> None:
        if batch.effects is None:
            return
        self.programs.update(batch.context.used().names)
        for effect in batch.effects:
            program = context_at(batch, effect.frame)
            row, time = int(frames.row[effect.frame]), float(frames.time[effect.frame])
            host = batch.streams[batch.stream[effect.frame]].host
            if effect.action == CREATE and not effect.error:
                self._note_made(made := effect.object.rstrip("/"))
                self._note_made(without_host(made, host))
            for access, path, matters in self._sensitivity.judged(effect):
                pace = effect.pace * (access in PACED and access == ACTIONS[effect.action].access)
                general = without_host(path, host)
                for pattern in self._patterns(program, access, general, matters):
                    rule = Rule(access, pattern)
                    index = self._indexes.setdefault((program, rule), len(self.all))
                    if index == len(self.all):
                        is_exact = matters or access == RUN
                        own = (
                            self._patterns(program, access, path, matters)
                            if general != path
                            else ()
                        )
                        origin = row, time, 0, host, host, tuple(own)
                        self.all.append(Observation(program, rule, path, is_exact, *origin))
                    self.all[index].done_by = joined(self.all[index].done_by, host)
                    self.all[index].has_worked |= not effect.error
                    self._records.append((index, pace, row, time))
        if len(self._records) >= _RECORDS_A_PIECE:
            self._flush()

    def cut(self, folds: Folds, least_pace: float) -> tuple[Array, Array]:
        """Give each observation its blocks. Return the records above a pace, and their blocks."""
        self._flush()
        masks, fast = np.zeros(len(self.all), np.int64), []
        for records in self._file.arrays():
            blocks = folds.blocks(records["time"], records["row"])
            np.bitwise_or.at(masks, records["index"], 1 << blocks)
            # A burst counts up, so only its last record is needed.
            paces = records["pace"]
            fast.append(records[(paces > least_pace) & (np.append(paces[1:], [0]) != paces + 1)])
        for observation, mask in zip(self.all, masks.tolist(), strict=True):
            observation.blocks = mask
        peaks = np.concatenate(fast)
        return peaks, folds.blocks(peaks["time"], peaks["row"])

    def _flush(self) -> None:
        self._file.append(np.array(self._records, _RECORD))
        self._records = []

    def _note_made(self, path: str) -> None:
        name = path.rpartition("/")[2]
        if _looks_random(name) and name_of(name).shape.strip("#") != name_of(name).kind:
            self._made[path] = None
            if len(self._made) > _MOST_MADE:
                del self._made[next(iter(self._made))]

    def _is_one_of_several(self, program: str, pattern: str, folder: str) -> bool:
        """One shape hides how many folders there are, from user1 to user9."""
        names = self._names[program, "", pattern]
        names.update([folder] * (len(names) < SEVERAL))
        return len(names) == SEVERAL

    def _patterns(self, program: str, access: str, path: str, matters: bool) -> list[str]:
        is_full = len(self.all) >= MAX_RULES
        if access == RUN:
            return [name_of(path.rpartition("/")[2]).shape]
        if matters:
            return [literal(path)]
        if path[:1] != "/" and (address := address_of(path)):
            known = self._names[program, access, ":"]
            if len(known) < _MOST_IN_A_FOLDER:
                known.add(path)
            return [path if path in known else f"{address.scope}:{address.port}"]
        texts = path.split("/")
        if len(texts) > _MOST_FOLDERS:
            (start, *_) = self._patterns(
                program, access, "/".join(texts[: _MOST_FOLDERS - 1]) + "/", False
            )
            return [f"{start}{ANY_FOLDERS}/{name_of(texts[-1]).shape}"]
        shaped = temporary = prefix = ""
        for depth, text in enumerate(texts):
            is_file, name = depth == len(texts) - 1, name_of(text)
            known, part = self._names[program, access, shaped], name.shape
            is_crowded = part not in known and (is_full or len(known) >= _MOST_IN_A_FOLDER)
            is_generated = part.strip("#") != name.kind and bool(_GENERATED.search(text))
            if not is_file and part != "#" and part != text:
                is_generated = is_generated or self._is_one_of_several(program, shaped + part, text)
            if text and (is_crowded or (is_generated and shaped not in CLOSED_FOLDERS)):
                part = ANY_NAME + name.kind * is_file
            known.add(part)
            prefix, end = prefix + text, "" if is_file else "/"
            is_temporary = prefix in self._made and not part.startswith(ANY_NAME)
            same_length = name.same_length if is_file else "?" * name.length
            temporary += (same_length if is_temporary else part) + end
            shaped, prefix = shaped + part + end, prefix + "/"
        # A pid or a counter in a name may grow longer, but random letters never do.
        has_number = any(_NUMBER.search(text) for text in texts[-2:])
        return sorted({shaped, temporary}) if has_number else [temporary]


def _looks_random(name: str) -> bool:
    """A word of it mixes two of small letters, capitals and digits."""
    tests = str.islower, str.isupper, str.isdigit
    mixed = (sum(any(map(test, word)) for test in tests) > 1 for word in _WORD.findall(name))
    return bool(_TEMPORARY.match(name)) or any(mixed)
