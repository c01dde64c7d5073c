"""anrad: score, evaluate and report on stored input, and look into or look after a model."""

import argparse
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from anrad.feeds.formats import DATE_ORDERS, READERS
from anrad.model_format.command import run_command
from anrad.model_format.detection import BACKENDS, Detection


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="anrad", description="Work with anrad models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    score = commands.add_parser("score", help="print scores as CSV; higher is more anomalous")
    score.set_defaults(module="score")
    score.add_argument("model", metavar="MODEL")
    score.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    score.add_argument("--per", choices=["stream", "frame"], default="stream")
    _add_choices(score)
    score.add_argument("--backend", choices=BACKENDS, default="c", help="cuda uses the local GPU")
    score.add_argument("--dates", choices=DATE_ORDERS, help="how 01/02/2027 is read")

    evaluate = commands.add_parser("evaluate", help="measure a model on labelled input")
    evaluate.set_defaults(module="evaluate")
    add = evaluate.add_argument
    add("model", metavar="MODEL")
    add("paths", nargs="*", metavar="PATH", help="in folders called normal and attack; see --label")
    add("--normal", action="extend", nargs="+", default=[], metavar="PATH", help="normal streams")
    add("--attacks", action="extend", nargs="+", default=[], metavar="PATH", help="anomalous ones")
    add("--label", metavar="COL", help="a column that is 0, false or normal on each normal row")
    add("--json", action="store_true", help="print JSON, which `anrad report` takes")
    _add_choices(evaluate)

    report = commands.add_parser("report", help="write one HTML page")
    report.set_defaults(module="report.command")
    add = report.add_argument
    add(
        "paths",
        nargs="+",
        metavar="PATH",
        help="logs or their folders, evaluations, a model, input",
    )
    add("-o", "--output", default="report.html", metavar="FILE", help="(default: report.html)")
    add("--format", choices=READERS, help="of the input to score")

    inspect = commands.add_parser("inspect", help="show lexicons, links, thresholds and sizes")
    inspect.set_defaults(module="inspection")
    inspect.add_argument("model", metavar="MODEL")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    diff = commands.add_parser("diff", help="show what a model newly allows; exit as diff does")
    diff.set_defaults(module="diff")
    diff.add_argument("old", metavar="OLD")
    diff.add_argument("new", metavar="NEW")

    _add_upkeep(commands)

    demo = commands.add_parser("demo", help="learn a small server and explain an intrusion")
    demo.set_defaults(module="demo")

    options = parser.parse_args(argv)
    # Imported late, so that --help does not wait for numpy.
    return run_command(
        parser.prog, lambda: int(import_module(f"anrad.workbench.{options.module}").run(options))
    )


def _add_upkeep(commands: Any) -> None:
    def command(name: str, summary: str) -> Any:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=name)
        add = command.add_argument
        add(
            "agent",
            metavar="AGENT",
            help="a name, a configuration, a log or its folder, or evidence",
        )
        add("--model", metavar="MODEL", help="(default: the configuration's)")
        return add

    def add_output(add: Any) -> None:
        add("-o", "--output", metavar="MODEL", help="write here, and leave the agent as it is")
        add("-y", "--yes", action="store_true", help="replace the agent's model without asking")

    add = command("evidence", "show the frames around an alert")
    add("id", nargs="?", type=_alert_id, metavar="ID", help="an alert's event.sequence")
    add("--all", action="store_true", help="show every frame that was kept")

    add = command("accept", "that was a false alarm: learn it as normal")
    add(
        "ids", nargs="*", type=_id_or_file, metavar="ID", help="an alert's number, or more evidence"
    )
    add("--config", metavar="FILE", help="take `sensitive` and `excused` from here")
    add("--from", dest="start", metavar="TIME", help="all from 14:00, 2027-01-02T14:00 or 2h ago")
    add("--to", dest="end", metavar="TIME", help="(default: now)")
    add("--except", dest="left_out", nargs="+", type=_alert_id, default=[], metavar="ID")
    add("--pattern", action="store_true", help="learn all files of that kind in that folder")
    add_output(add)

    add = command("confirm", "that was an attack: recognise its like too")
    add("ids", nargs="+", type=_alert_id, metavar="ID", help="alerts, by their event.sequence")
    add_output(add)

    add = command("refine", "learn an agent's recent frames, less all that is near an alert")
    add("-o", "--output", metavar="MODEL", help="write here, and leave the agent as it is")

    command("learn", "take a model of `anrad-agent watch` a step further; a timer runs this")


def _alert_id(text: str) -> int:
    if not text.removeprefix("#").isdecimal():
        raise argparse.ArgumentTypeError("give an alert's number, as `anrad-agent status` shows it")
    return int(text.removeprefix("#"))


def _id_or_file(text: str) -> int | str:
    return text if text.endswith(".rec") else _alert_id(text)


def _add_choices(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--detector",
        choices=[detection.value for detection in Detection],
        default=Detection.COMBINED,
        help="confabulation judges the order of frames, rsrng a process's mix of calls",
    )
    command.add_argument("--format", choices=READERS, help="do not recognise the format")
