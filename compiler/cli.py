"""anrad-compile: learn normal behaviour into one model file."""

import argparse
from collections.abc import Sequence

from anrad.compiler.settings import PRESETS
from anrad.feeds.formats import DATE_ORDERS, READERS
from anrad.model_format.command import run_command

_ROLES = "latitude", "longitude", "x", "y", "speed", "heading", "type", "direction", "date"
_SHORTEST_EPISODE = 100


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="anrad-compile", description="Learn normal behaviour into one model file."
    )
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="normal data: a file, a folder, or - for stdin")
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    add(
        "--attacks",
        action="append",
        default=[],
        metavar="PATH",
        help="system calls of attacks, to recognise their like too; may be repeated",
    )
    add("--update", metavar="OLD", help="merge the input into this model, as one more episode")
    add(
        "--trust",
        action="append",
        default=[],
        metavar="HOST",
        help="learn what only this host of a fleet did; may be repeated",
    )
    add("--episode", type=_frames, metavar="FRAMES", help="cut the input into episodes this long")
    add("--scheduler", metavar="ADDRESS", help="work on this Dask cluster, not on the local cores")
    add("--preset", choices=PRESETS, help="'paper' has the paper's settings")
    add(
        "--budget",
        type=float,
        metavar="N",
        help="false alerts a day, or in a million frames if the input has no clock "
        "(default: 1, but 100 in a million rows of numbers)",
    )
    add("--format", choices=READERS, help="do not recognise the format from each file")
    add = parser.add_argument_group("columns of a table").add_argument
    add("--stream", metavar="COL", help="names the stream of each row, such as a vehicle")
    add("--time", metavar="COL", help="the clock")
    add("--context", metavar="COL", help="each value gets its own network and thresholds")
    add("--ignore", action="append", default=[], metavar="COL", help="leave out; may be repeated")
    add(
        "--categorical",
        action="append",
        default=[],
        metavar="COL",
        help="holds codes, not quantities; may be repeated",
    )
    add("--keep", action="append", default=[], metavar="COL", help="is no clock, counter or id")
    add("--dates", choices=DATE_ORDERS, help="how 01/02/2027 is read, if the file does not show it")
    add("--subject", choices=["table", "vehicles"], help="do not tell them apart by the columns")
    add(
        "--role",
        action="append",
        default=[],
        type=_role,
        metavar="ROLE=COL",
        help=f"a column of positions with an unusual name; ROLE is one of {', '.join(_ROLES)}",
    )
    options = parser.parse_intermixed_args(argv)
    if not options.paths and not (options.update and options.attacks):
        parser.error("give the PATH of normal data")
    return run_command(parser.prog, lambda: _compile(options))


def _frames(text: str) -> int:
    if not text.isdecimal() or int(text) < _SHORTEST_EPISODE:
        raise argparse.ArgumentTypeError(f"give a number of frames, from {_SHORTEST_EPISODE}")
    return int(text)


def _role(text: str) -> tuple[str, str]:
    role, _, column = text.partition("=")
    if role not in _ROLES or not column:
        raise argparse.ArgumentTypeError(f"give ROLE=COL, with a ROLE of {', '.join(_ROLES)}")
    return role, column


def _compile(options: argparse.Namespace) -> int:
    # Imported late, so that --help does not wait for numpy.
    from anrad.compiler.command import compile_files

    compile_files(options)
    return 0
