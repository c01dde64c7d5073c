"""The agent's settings, from a TOML file and from flags. See docs/agent.md."""

import argparse
import os
import re
import tomllib
from dataclasses import dataclass, field, fields
from typing import Any

from anrad.feeds.live.targets import Target
from anrad.model_format.detection import BACKENDS
from anrad.model_format.effects import ACCESSES
from anrad.model_format.errors import AnradError
from anrad.model_format.objects import Excuse, Policy, matcher

CONFIG_FOLDER = "/etc/anrad"

_PATHS = (
    "key_file",
    "model",
    "alerts",
    "metrics",
    "recording",
    "syslog_ca",
    "syslog_cert",
    "syslog_key",
)
_RANGES = {"log_files": range(2, 1001), "max_streams": range(1, 1_000_001)}
_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_TIME_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass
class Config:
    model: str = ""
    backend: str = "c"
    units: list[str] = field(default_factory=list)
    cgroups: list[str] = field(default_factory=list)
    pids: list[int] = field(default_factory=list)
    feeds: list[str] = field(default_factory=list)
    format: str = ""
    poll: float = 30.0
    key_file: str = ""
    key_header: str = ""
    silence: float = 0.0
    max_streams: int = 100_000
    aliases: dict[str, str] = field(default_factory=dict)
    sensitive: list[str] = field(default_factory=list)
    excused: dict[str, list[str]] = field(default_factory=dict)
    alerts: str = ""
    log_size: int = 16 << 20
    log_files: int = 8
    evidence_size: int = 32 << 20
    recent_size: int = 0
    refine_margin: float = 60.0
    learning_time: float = 90_000.0  # a day and an hour, for the nightly jobs
    syslog: list[str] = field(default_factory=list)
    syslog_ca: str = ""
    syslog_cert: str = ""
    syslog_key: str = ""
    metrics: str = ""
    heartbeat: float = 600.0
    recording: str = ""
    recording_size: int = 256 << 20
    duration: float = 0.0

    def targets(self, command: list[str]) -> list[Target]:
        return [
            *([Target.of_command(command)] if command else []),
            *map(Target.of_pid, self.pids),
            *map(Target.of_unit, self.units),
            *map(Target.of_cgroup, self.cgroups),
        ]

    def policy(self) -> Policy:
        excuses = []
        for program, lines in self.excused.items():
            for line in lines:
                access = next((name for name in ACCESSES if line.startswith(f"{name} ")), None)
                if not access:
                    raise AnradError(f"excused: {line!r} should start with {', '.join(ACCESSES)}")
                excuses.append(Excuse(program, access, line.removeprefix(access).strip()))
        for glob in (*self.sensitive, *self.excused, *(excuse.glob for excuse in excuses)):
            try:
                matcher([glob])
            except re.error:
                raise AnradError(f"the braces of {glob!r} do not match") from None
        for glob in (*self.sensitive, *self.excused):
            if not glob.startswith(("/", "*", "{", "@")) and ":" not in glob:
                raise AnradError(f"{glob!r} matches nothing; give a whole path, or **/{glob}")
        # A folder stands for all that is below it.
        return Policy(
            tuple(glob + "**" * glob.endswith("/") for glob in self.sensitive),
            tuple(e._replace(glob=e.glob + "**" * e.glob.endswith("/")) for e in excuses),
        )


def configure(options: argparse.Namespace) -> Config:
    """A flag replaces the file's setting of the same name."""
    config = read_config(options.config) if options.config else Config()
    for name in (setting.name for setting in fields(Config)):
        if (value := getattr(options, name, None)) is not None:
            setattr(config, name, _converted(name, value, name.replace("_", " ")))
    return config


def read_config(path: str) -> Config:
    try:
        with open(path, encoding="utf-8-sig") as file:
            settings = tomllib.loads(file.read())
    except UnicodeDecodeError as error:
        raise AnradError(f"{path}: not UTF-8; save the file as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise AnradError(f"{path}: not valid TOML: {error}") from error
    config, known = Config(), [field.name for field in fields(Config)]
    for name, value in settings.items():
        if name not in known:
            import difflib

            close = difflib.get_close_matches(name.lower(), known, 1)
            hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(known)}"
            raise AnradError(f"{path}: unknown setting {name!r}; {hint}")
        value = _converted(name, value, f"{path}: {name}")
        if name in _PATHS and value:
            value = _beside(path, value)
        elif name == "feeds":
            value = [
                address if address == "-" or "://" in address else _beside(path, address)
                for address in value
            ]
        setattr(config, name, value)
    for table in "aliases", "excused":
        if misplaced := [name for name in getattr(config, table) if name in known]:
            raise AnradError(
                f"{path}: {misplaced[0]} stands under [{table}]; move it above that line"
            )
    try:
        config.policy()
    except AnradError as error:
        raise AnradError(f"{path}: {error}") from None
    return config


def path_of(agent: str) -> str:
    """Find an agent by its instance's name, its configuration or its log."""
    is_name = not os.path.isfile(agent) and "/" not in agent and not agent.endswith(".toml")
    return f"{CONFIG_FOLDER}/{agent}.toml" if is_name else agent


def config_of(agent: str) -> Config:
    path = path_of(agent)
    config = read_config(path) if path.endswith(".toml") else Config(alerts=path)
    if not os.path.isfile(config.alerts):
        raise AnradError(f"{agent}: there is no alert log; give a name, a configuration or a log")
    return config


def _beside(config: str, path: str) -> str:
    return path if path.startswith("$") else os.path.join(os.path.dirname(config), path)


def _converted(name: str, value: Any, place: str) -> Any:
    default = getattr(Config(), name)
    if name in ("evidence_size", "recent_size") and value in (0, "0"):
        return 0
    if name.endswith("_size"):
        return int(_amount(value, _SIZE_UNITS, 16 << 10, f"{place}: give a size from 16K, as 64M"))
    if isinstance(default, float):
        return seconds_of(value, place)
    if name == "backend" and value not in BACKENDS:
        raise AnradError(f"{place}: should be {' or '.join(BACKENDS)}")
    if name == "excused":
        if not isinstance(value, dict):
            raise AnradError(f'{place}: should be a table, as "/usr/bin/app" = ["read /srv/**"]')
        settings = {setting.name for setting in fields(Config)}  # misplaced, which is told later
        return {
            program: []
            if program in settings
            else _converted("units", lines, f"{place}: {program}")
            for program, lines in value.items()
        }
    if isinstance(default, list):
        values = value if isinstance(value, list) else [value]
        if all(type(item) is (int if name == "pids" else str) for item in values):
            return values
    elif isinstance(value, dict):
        if isinstance(default, dict) and all(isinstance(item, str) for item in value.values()):
            return value
    elif type(value) is type(default) and value in _RANGES.get(name, [value]):
        return value
    kinds = {setting: f"a number from {span[0]} to {span[-1]}" for setting, span in _RANGES.items()}
    kinds["pids"] = "a list of numbers"
    shapes = {"list": "a list of quoted names", "dict": "a table of quoted paths", "str": "quoted"}
    raise AnradError(f"{place}: should be {kinds.get(name) or shapes[type(default).__name__]}")


def seconds_of(value: Any, place: str) -> float:
    return _amount(value, _TIME_UNITS, 0.1, f"{place}: give a time, such as 90s, 10m or 7d")


def _amount(value: Any, units: dict[str, int], least: float, complaint: str) -> float:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-z]?)(?:i?b)?", str(value).lower())
    if not match or match[2] not in units or float(match[1]) * units[match[2]] < least:
        raise AnradError(complaint)
    return float(match[1]) * units[match[2]]
