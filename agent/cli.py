"""anrad-agent: record, watch, and look after the service."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from anrad.feeds.formats import READERS
from anrad.model_format.command import run_command
from anrad.model_format.detection import BACKENDS

_COMMAND_HELP = "After --, give a command to start and trace. The agent exits with its status."


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _parser()
    options = parser.parse_args(arguments[:split])
    options.command = arguments[split + 1 :]
    module, function = options.entry
    # Imported late, so that --help does not wait for numpy.
    return run_command(
        parser.prog,
        lambda: int(getattr(import_module(f"anrad.agent.{module}"), function)(options)),
        is_service=function in ("run", "record") and not getattr(options, "replay", None),
        has_child=bool(options.command),
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="anrad-agent", description="The anrad sensor.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, epilog: str | None = None) -> Any:
        command = commands.add_parser(name, help=summary, description=summary, epilog=epilog)
        command.set_defaults(entry=(module, name))
        return command.add_argument

    add = command("watch", "service.install", "learn a service on this host, and watch it for good")
    add("name", metavar="NAME", help="of the agent and, with no other target, of the unit")
    _add_processes(add)
    add("--learn-for", metavar="TIME", help="the least that a whole model has seen (default: 25h)")

    add = command("record", "commands", "record normal behaviour to learn from", _COMMAND_HELP)
    add("-o", "--output", dest="recording", metavar="FILE", help="a recording to start or continue")
    add("--max-size", dest="recording_size", metavar="SIZE", help="(default: 256M)")
    add("--duration", metavar="TIME", help="stop after this long, such as 10m or 7d")
    _add_targets(add)
    add("--config", metavar="FILE", help="a TOML file; flags override it")

    add = command("run", "commands", "score a feed and write explained alerts", _COMMAND_HELP)
    add("model", nargs="?", metavar="MODEL")
    _add_targets(add)
    add("--replay", action="extend", nargs="+", metavar="PATH", help="score stored input instead")
    add("--alerts", metavar="FILE", help="the log, in JSON Lines (default: standard output)")
    add(
        "--syslog",
        action="append",
        metavar="URL",
        help="local, unix:///PATH, or udp://, tcp:// or tls://HOST[:PORT]; may be repeated",
    )
    add("--syslog-ca", metavar="FILE", help="verify TLS collectors against these certificates")
    add("--metrics", metavar="FILE", help="keep Prometheus metrics in this .prom file")
    add("--backend", choices=BACKENDS, help="cuda uses the local GPU (default: c)")
    add("--recent", dest="recent_size", metavar="SIZE", help="keep so much of the latest frames")
    add("--heartbeat", metavar="TIME", help="(default: 10m)")
    add("--config", metavar="FILE", help="a TOML file; flags override it")

    add = command(
        "status", "service.status", "show what is watched, by which model, and the last alerts"
    )
    add(
        "names", nargs="*", metavar="AGENT", help="instances, configurations or logs (default: all)"
    )
    add("--json", action="store_true", help="print a list with an object for each agent")
    add("--alerts", metavar="FILE", help="the log of another agent")
    add("--config", metavar="FILE", help="the configuration of another agent")

    add = command(
        "mute", "delivery.mute", "keep alerts from the collectors for a while; they are logged"
    )
    add("agent", metavar="AGENT", help="an instance's name, its configuration or its log")
    add("time", metavar="TIME", help="such as 30m, up to 7d; or off")
    add("--reason", default="", metavar="TEXT", help="for the log")

    add = command(
        "doctor", "service.doctor", "say what is missing on this host, and how to mend it"
    )
    add("--config", metavar="FILE", help="check this configuration too")

    command("template", "delivery.template", "print an index template for OpenSearch")

    add = command("install", "service.install", "install the systemd units, and a configuration")
    add("name", nargs="?", metavar="NAME", help="write /etc/anrad/NAME.toml for anrad-agent@NAME")
    _add_targets(add, running=False)
    add("--backend", choices=BACKENDS, default="c", help="cuda lets the unit reach the GPU")
    add("--root", default="/", metavar="FOLDER", help="install below this folder instead")
    return parser


def _add_processes(add: Any) -> None:
    add("--unit", dest="units", action="append", metavar="NAME", help="a systemd unit to watch")
    add(
        "--cgroup",
        dest="cgroups",
        action="append",
        metavar="PATTERN",
        help="cgroups to watch, such as '/system.slice/docker-*.scope'",
    )


def _add_targets(add: Any, running: bool = True) -> None:
    _add_processes(add)
    add(
        "--feed",
        dest="feeds",
        action="append",
        metavar="ADDRESS",
        help="rows to read: -, a growing file, unix:///PATH, tcp://:PORT, gpsd://, "
        "can://socketcan/can0, or a URL to poll",
    )
    if running:
        add("--format", choices=READERS, help="of a feed or of stored input")
        add("--poll", metavar="TIME", help="between requests to a URL (default: 30s)")
        add("--key-file", metavar="FILE", help="the key for {key} in a URL, or for --key-header")
        add("--key-header", metavar="NAME", help="send the key in this header")
        add("--silence", metavar="TIME", help="report a feed that is silent so long (default: 5m)")
        add("--pid", dest="pids", action="append", type=int, metavar="N", help="a running process")
