"""Any file of words looks like a trace. These checks keep others from being learned as one."""

from collections import Counter

from system_calls.tables.names import syscalls_names

from anrad.model_format.errors import InputError

_FEWEST_LINES = 8
_MOST_NUMBER = 8191  # MIPS counts from 4000 to 7000; only a few calls of ARM lie above


def check_are_calls(path: str, head: bytes, form: str) -> None:
    lines = [
        words for line in head.decode(errors="replace").splitlines() if (words := line.split())
    ]
    calls = [word for words in lines for word in (words[-1:] if form == "pid-call" else words)]
    names = set(syscalls_names)
    known = sum(
        call in names or (call.isascii() and call.isdigit() and int(call[:9]) <= _MOST_NUMBER)
        for call in calls
    )
    is_grid = len(lines) >= _FEWEST_LINES and len(Counter(map(len, lines[:-1]))) == 1
    if 2 * known < len(calls):
        trouble = "few of its words are system calls"
    elif form == "trace" and is_grid and all(map(str.isdigit, calls)):
        trouble = "its numbers may be measurements or system calls"
    else:
        return
    raise InputError(
        f"{path}: {trouble}; save a table with a header and commas, or give --format {form}"
    )
