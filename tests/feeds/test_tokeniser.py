from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anrad.feeds.calls.strace import StraceLog, new_tokeniser
from anrad.feeds.calls.tokeniser import Tokeniser
from anrad.feeds.source import Block
from anrad.feeds.streams import StreamTable
from anrad.model_format.errors import InputError

WORDS = st.from_regex(r"[a-zA-Z0-9_]{1,47}", fullmatch=True)
FRAGMENTS = [
    *b'[pid |[pid 7] |12 |13  |<sh>|]|[|(+|)|(|10:11:12|1700000000.25|.| |\n|\n|\r|\0|\xff|"'.split(
        b"|"
    ),
    *b"read(|clone(|vfork(|execve(|CLONE_THREAD|<... | resumed>|<... clone resumed>|\\".split(b"|"),
    *b" <unfinished ...>|) = 12|) = 13|) = 0|+++ exited |+++ superseded by execve in pid 12".split(
        b"|"
    ),
    b"9" * 400,
]


@given(st.lists(st.tuples(WORDS, st.sampled_from([" ", "\n", "\r\n", " \t "]))))
def test_words_are_split_as_python_splits_them(pieces):
    text, tokeniser = "".join(word + space for word, space in pieces), Tokeniser()
    codes = tokeniser.words(Block("file", text.encode(), 0))
    assert [tokeniser.names[code] for code in codes] == text.split()


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40))
def test_any_text_gives_frames_or_an_input_error(fragments):
    block = Block("file", b"".join(fragments) + b"\n", 0)
    for split in Tokeniser().words, Tokeniser().pairs:
        with suppress(InputError):
            split(block)
    batch = StraceLog(StreamTable(), new_tokeniser(), "file", "name").batch(block)
    assert all(0 <= slot < len(batch.streams) for slot in batch.stream)
    assert batch.row.tolist() == sorted(set(batch.row.tolist()))


def test_too_many_names_are_refused():
    with pytest.raises(InputError, match="line 8001: more than 8000 different calls"):
        Tokeniser().words(Block("file", b"".join(b"%d\n" % n for n in range(9000)), 0))
