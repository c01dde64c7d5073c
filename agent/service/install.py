"""anrad-agent install: the systemd units, and a configuration to start from."""

import argparse
import json
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from anrad.agent.config import CONFIG_FOLDER, Config
from anrad.model_format.atomic import write_atomically
from anrad.model_format.errors import AnradError, tell

UNIT_FOLDER = "/etc/systemd/system"
GROUP = "anrad"

_UNITS = ("anrad-agent@.service", "anrad-record@.service")
_REFINING_UNITS = ("anrad-refine@.service", "anrad-refine@.timer")
_HIDDEN_FROM_UNITS = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


def install(options: argparse.Namespace) -> int:
    root, name = Path(options.root), options.name
    if name and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise AnradError(f"{name}: a name has letters, digits, dots, dashes and underscores")
    watched = Config(units=options.units or [], cgroups=options.cgroups or [])
    watched.feeds = [
        feed if "://" in feed else os.path.abspath(feed) for feed in options.feeds or []
    ]
    if watched.feeds and watched.targets([]):
        raise AnradError("an agent watches either processes or feeds; install one for each")
    watched.backend = options.backend
    if (watched.feeds or watched.targets([]) or watched.backend == "cuda") and not name:
        raise AnradError("give a name for the configuration: anrad-agent install NAME --unit UNIT")
    if root == Path("/"):
        check_python_is_reachable()
    # systemd would expand % and $ in the path.
    python = json.dumps(sys.executable, ensure_ascii=False).replace("%", "%%").replace("$", "$$")
    for unit in _UNITS + _REFINING_UNITS:
        text = _shipped(unit)
        for command, package in ("anrad-agent", "agent"), ("anrad", "workbench"):
            text = text.replace(
                f"ExecStart={command} ", f"ExecStart={python} -I -m anrad.{package} "
            )
        _write(root, f"{UNIT_FOLDER}/{unit}", text)
    for tool, flags in ("sysusers", []), ("tmpfiles", ["--create"]):
        _write(root, path := f"/etc/{tool}.d/anrad.conf", _shipped(f"{tool}.conf"))
        if root == Path("/") and subprocess.call([f"systemd-{tool}", *flags, path]):
            raise AnradError(f"systemd-{tool} could not apply {path}")
    for unit in _UNITS if watched.feeds else ():
        _drop_in(root, unit, name, "feed.conf")
    if any(feed.startswith("unix:///run/anrad/") for feed in watched.feeds):
        _drop_in(root, _UNITS[1], name, "socket.conf")
    if watched.backend == "cuda":
        _drop_in(root, _UNITS[0], name, "gpu.conf")
    if name:
        _configure(root, name, watched)
    if root == Path("/") and os.path.isdir("/run/systemd/system"):
        return subprocess.run(["systemctl", "daemon-reload"], check=False).returncode
    return 0


def check_python_is_reachable() -> str:
    for path in sys.executable, os.path.realpath(sys.executable), os.path.realpath(__file__):
        if any(Path(path).is_relative_to(folder) for folder in _HIDDEN_FROM_UNITS):
            raise AnradError(
                f"the units hide {path} from the agent; with a Python outside the home folders, "
                "run `python3.15 -m venv /opt/anrad` and install anrad with that environment's pip"
            )
    return f"the units can reach {sys.executable}"


def _drop_in(root: Path, unit: str, name: str, file: str) -> None:
    path = f"{UNIT_FOLDER}/{unit.replace('@', f'@{name}')}.d/{file}"
    if not (root / path[1:]).exists():
        _write(root, path, _shipped(file))


def _configure(root: Path, name: str, watched: Config) -> None:
    path = f"{CONFIG_FOLDER}/{name}.toml"
    if (root / path[1:]).exists():
        advice = '; give it backend = "cuda"' if watched.backend == "cuda" else ""
        tell(f"kept {path} as it is{advice}")
        return
    units = watched.units or ([] if watched.cgroups else [name])
    text = _shipped("agent.toml").replace('units = ["NAME"]', f"units = {json.dumps(units)}")
    if watched.cgroups:
        text = re.sub(
            r"(?m)^# cgroups = .*", lambda _: f"cgroups = {json.dumps(watched.cgroups)}", text
        )
    if watched.feeds:
        text = _shipped("feed.toml").replace('["ADDRESS"]', json.dumps(watched.feeds))
    if watched.backend == "cuda":
        text = text.replace('# backend = "cuda"', 'backend = "cuda"')
    _write(root, path, re.sub(r"(?<=/)NAME\b", name, text))
    tell(f"next: systemctl start anrad-record@{name}, and stop it once it has seen all usual work")
    tell(f"then: anrad-compile /var/lib/anrad/{name}/normal.rec -o {CONFIG_FOLDER}/{name}.anrad")
    tell(f"then: systemctl enable --now anrad-agent@{name}")


def _shipped(name: str) -> str:
    return files("anrad.systemd").joinpath(name).read_text()


def _write(root: Path, path: str, text: str) -> None:
    target = root / path[1:]
    mask = os.umask(0o022)  # the units' own user has to read the configuration
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, text.encode())
    finally:
        os.umask(mask)
    tell(f"wrote {target}")
