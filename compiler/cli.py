"""anrad-compile: learn normal behaviour into one model file."""

import argparse
from collections.abc import Sequence
from itertools import chain

from anrad.compiler.progress import Progress
from anrad.compiler.settings import DEFAULT, PRESETS
from anrad.feeds.formats import DATE_ORDERS, READERS
from anrad.model_format.command import run_command

_ROLES = "latitude", "longitude", "x", "y", "speed", "heading", "type", "direction", "date"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="anrad-compile", description="Learn normal behaviour into one model file."
    )
    add = parser.add_argument
    add("paths", nargs="+", metavar="PATH", help="normal data: a file, a folder, or - for stdin")
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    add(
        "--attacks",
        action="append",
        default=[],
        metavar="PATH",
        help="system calls of attacks, to recognise their like too; may be repeated",
    )
    add("--preset", choices=PRESETS, default=DEFAULT.name, help="'paper' has the paper's settings")
    add(
        "--budget",
        type=float,
        default=1.0,
        metavar="N",
        help="false alerts a day, or in a million frames if the input has no clock (default: 1)",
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
    options = parser.parse_args(argv)
    return run_command(parser.prog, lambda: _compile(options))


def _role(text: str) -> tuple[str, str]:
    role, _, column = text.partition("=")
    if role not in _ROLES or not column:
        raise argparse.ArgumentTypeError(f"give ROLE=COL, with a ROLE of {', '.join(_ROLES)}")
    return role, column


def _compile(options: argparse.Namespace) -> int:
    # Imported late, so that --help does not wait for numpy.
    from anrad.compiler.summary import doubts, summary
    from anrad.compiler.training import train
    from anrad.feeds.job import Hints
    from anrad.feeds.stored import StoredFeed
    from anrad.model_format.atomic import check_writable
    from anrad.model_format.model import Reading, Role
    from anrad.model_format.storage import save

    progress = Progress()
    reading = Reading(options.format, options.stream, options.time, options.context)
    reading = reading._replace(day_first=DATE_ORDERS.get(options.dates))
    roles = list(map(Role._make, options.role))
    hints = Hints(options.ignore, options.categorical, options.keep, roles, options.subject)
    feed = StoredFeed(options.paths, reading, progress.say, hints=hints)
    check_writable(options.output)
    attacks = StoredFeed(options.attacks, reading, progress.say)
    feed.refuse_to_share(attacks)
    for own in feed, attacks:
        own.refuse_to_overwrite(options.output)
    batches = iter(feed)
    first = next(batches)  # settles the features
    try:
        stored = train(
            chain([first], batches),
            feed.job.features or (),
            feed.job.reading,
            PRESETS[options.preset],
            options.budget,
            progress.step,
            attacks.with_features if options.attacks else None,
            feed.job.atlas,
        )
    finally:
        progress.clear()
    save(stored, options.output)
    for line in [*summary(stored.model), *(f"warning: {d}" for d in doubts(stored.model))]:
        progress.say(line)
    progress.say(f"wrote {options.output}")
    return 0
