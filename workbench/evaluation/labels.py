"""What is known to be anomalous: by folder, by a column, or by a file beside the input."""

import os
import re
from collections.abc import Sequence

import numpy as np

from anrad.feeds.source import expand
from anrad.feeds.stored import StoredFeed
from anrad.model_format.arrays import Bool
from anrad.model_format.errors import InputError, tell
from anrad.model_format.frames import Labels
from anrad.model_format.model import Feature, Reading

BESIDE = ".labels"
_NORMAL_FOLDER = re.compile(r"(?i)(normal|benign|clean|good)s?")
_ANOMALOUS_FOLDER = re.compile(r"(?i)(attack|intrusion|anomal(y|ie|ous)|abnormal|bad|fault)s?")
_NORMAL_LABEL = re.compile(r"(?i)0(\.0*)?|false|no?|normal\.?|benign|ok|good")


def by_folder(
    paths: Sequence[str], normal: Sequence[str], attacks: Sequence[str]
) -> dict[str, bool]:
    """Say for each file whether it is anomalous."""
    labels = dict.fromkeys(expand(normal), False)
    for file in expand(attacks):
        if labels.setdefault(file, True) is False:
            raise InputError(f"{file}: is given both as normal and as an attack")
    for file in expand(paths):
        for folder in reversed(os.path.abspath(file).split(os.sep)[:-1]):
            if _NORMAL_FOLDER.fullmatch(folder) or _ANOMALOUS_FOLDER.fullmatch(folder):
                labels[file] = not _NORMAL_FOLDER.fullmatch(folder)
                break
        else:
            raise InputError(
                f"{file}: has no label; put it in a folder called normal or attack, "
                "or give --normal and --attacks, or --label"
            )
    return labels


def beside(file: str) -> str | None:
    path = os.path.splitext(file)[0] + BESIDE
    return path if os.path.isfile(path) else None


def by_row(file: str, column: str | None) -> Bool:
    """Say for each row number whether it is anomalous. Rows past the end are normal."""
    if column is None:
        if (path := beside(file)) is None:
            return np.zeros(1, bool)
        with open(path, encoding="utf-8-sig", errors="replace") as lines:
            return np.array([False, *(_is_anomalous(line.strip()) for line in lines)])
    rows, marks = [np.zeros(1, np.int64)], [np.zeros(1, bool)]
    for batch in StoredFeed([file], Reading(), tell, [Feature(column, numeric=False)]):
        if isinstance(cells := batch.columns[column], Labels):
            rows.append(batch.row)
            marks.append(np.array([*map(_is_anomalous, cells.names), False])[cells.codes])
    labels = np.zeros(max(int(row.max(initial=0)) for row in rows) + 1, bool)
    labels[np.concatenate(rows)] = np.concatenate(marks)
    return labels


def _is_anomalous(label: str) -> bool:
    return bool(label) and not _NORMAL_LABEL.fullmatch(label)
