"""STIDE in numpy, the fastest peer on system calls. Usage: stide.py fit|score FEED FILE MODEL

It ignores processes and their ends, and gives no reasons, which favours it.
"""

import pickle
import re
import sys
from collections import defaultdict, deque
from itertools import count
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

WINDOW, BITS = 6, 10
LOCALITY_FRAME = 20
WORDS = {
    "trace": bytes.split,
    "pid-call": lambda text: text.split()[1::2],
    "strace": re.compile(rb"(?m)^\d+ +(\w+)\(").findall,
}


def grams(calls):
    keys = calls[WINDOW - 1 :].astype(np.int64)
    for lag in range(1, WINDOW):
        keys |= calls[WINDOW - 1 - lag : -lag] << BITS * lag
    return keys


def fit(calls):
    return np.unique(grams(calls))


def score(known, calls):
    """Count the unseen windows in each locality frame."""
    keys = grams(calls)
    unseen = (known.take(known.searchsorted(keys), mode="clip") != keys).cumsum()
    return unseen[LOCALITY_FRAME:] - unseen[:-LOCALITY_FRAME]


class OneByOne:
    """For single calls, a set of tuples beats numpy."""

    def __init__(self, calls):
        self._known = set(map(tuple, sliding_window_view(calls, WINDOW).tolist()))
        self._window, self._unseen = (), deque(maxlen=LOCALITY_FRAME)

    def score(self, frame):
        self._window = (*self._window[1 - WINDOW :], frame["call"])
        self._unseen.append(self._window not in self._known)
        return sum(self._unseen)


def numbered(words, names=()):
    """Give each call's number, and the names with any new ones."""
    code_of = defaultdict(count(len(names)).__next__, zip(names, count()))
    return np.fromiter(map(code_of.__getitem__, words), np.int64, len(words)), list(code_of)


def main(verb, feed, path, model):
    words = WORDS[feed](Path(path).read_bytes())
    if verb == "fit":
        calls, names = numbered(words)
        Path(model).write_bytes(pickle.dumps((fit(calls), names)))
    else:
        known, names = pickle.loads(Path(model).read_bytes())
        print(score(known, numbered(words, names)[0]).max())


if __name__ == "__main__":
    main(*sys.argv[1:])
