"""anrad-agent install and watch: the systemd units, and a configuration to start from."""

import argparse
import json
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from anrad.agent.config import CONFIG_FOLDER, Config, read_config, seconds_of
from anrad.model_format.atomic import write_atomically
from anrad.model_format.errors import AnradError, tell

UNIT_FOLDER = "/etc/systemd/system"
GROUP = "anrad"
IS_PACKAGED = sys.executable.startswith("/usr/lib/anrad/")  # then the package brings the units

_UNITS = ("anrad-agent@.service", "anrad-record@.service")
_LEARNING_UNITS = tuple(
    f"anrad-{name}@.{kind}" for name in ("learn", "refine") for kind in ("service", "timer")
)
_SYSTEMD = "/run/systemd/system"
_HIDDEN_FROM_UNITS = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


def install(options: argparse.Namespace) -> int:
    root, name = Path(options.root), options.name
    watched = Config(units=options.units or [], cgroups=options.cgroups or [])
    watched.feeds = [
        feed if "://" in feed else os.path.abspath(feed) for feed in options.feeds or []
    ]
    watched.backend = options.backend
    if _set_up(root, name, watched):
        model = f"{CONFIG_FOLDER}/{name}.anrad"
        tell(f"next: systemctl start anrad-record@{name}, and stop it after all usual work")
        tell(f"then: anrad-compile /var/lib/anrad/{name}/normal.rec -o {model}")
        tell(f"then: systemctl enable --now anrad-agent@{name}")
    if root == Path("/") and os.path.isdir(_SYSTEMD):
        _systemctl("daemon-reload")
    return 0


def watch(options: argparse.Namespace) -> int:
    name, agent = options.name, f"anrad-agent@{options.name}.service"
    if os.geteuid() or not os.path.isdir(_SYSTEMD):
        raise AnradError("this sets up systemd's units; run it as root, on a host with systemd")
    watched = Config(units=options.units or [], cgroups=options.cgroups or [])
    watched.recent_size = 1
    if options.learn_for:
        watched.learning_time = seconds_of(options.learn_for, "--learn-for")
    path = f"{CONFIG_FOLDER}/{name}.toml"
    if not (watched.targets([]) or os.path.exists(path)):
        asked = ["systemctl", "show", "-P", "LoadState", "--", name]
        if subprocess.run(asked, capture_output=True, text=True).stdout.strip() != "loaded":
            raise AnradError(f"there is no unit {name}; give --unit or --cgroup")
    if os.path.exists(path):
        _check_is_set(path, watched, bool(options.learn_for))
    _set_up(Path("/"), name, watched)
    config = read_config(path)
    is_new = not os.path.exists(config.model)
    if is_new and (config.feeds or not config.recent_size or config.model != path[:-4] + "anrad"):
        raise AnradError(f"{path} is not set up to learn; remove it, or compile its model yourself")
    _systemctl("daemon-reload")
    if is_new:
        Path(learning_mark(config.model)).touch()
        _systemctl("start", f"anrad-learn@{name}.service")
    is_learning = os.path.exists(learning_mark(config.model))
    _systemctl("enable", "--now", "--quiet", agent, *[f"anrad-learn@{name}.timer"] * is_learning)
    how = "it learns first, and " * is_learning
    tell(f"{name} is watched; {how}`anrad-agent status` and `journalctl -t anrad` tell the rest")
    return 0


def _check_is_set(path: str, asked: Config, has_time: bool) -> None:
    """A configuration is never overwritten, so what it lacks would go unwatched."""
    kept = read_config(path)
    lacks = [target.label for target in asked.targets([]) if target not in kept.targets([])]
    lacks += ["that learning_time"] * (has_time and asked.learning_time != kept.learning_time)
    if lacks:
        raise AnradError(f"{path} exists, and lacks {' and '.join(lacks)}; edit it or remove it")


def learning_mark(model: str) -> str:
    """While this file exists, the timer's service runs."""
    return f"{model}.learning"


def _systemctl(*arguments: str) -> None:
    if subprocess.call(["systemctl", *arguments]):
        raise AnradError(f"systemctl {' '.join(arguments)} failed; try `anrad-agent doctor`")


def _set_up(root: Path, name: str | None, watched: Config) -> bool:
    """Say whether a configuration was written."""
    if name and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise AnradError(f"{name}: a name has letters, digits, dots, dashes and underscores")
    if watched.feeds and watched.targets([]):
        raise AnradError("an agent watches either processes or feeds; install one for each")
    if (watched.feeds or watched.targets([]) or watched.backend == "cuda") and not name:
        raise AnradError("give a name for the configuration: anrad-agent install NAME --unit UNIT")
    if root != Path("/") or not IS_PACKAGED:
        _install_units(root)
    if not name:
        return False
    for unit in _UNITS if watched.feeds else ():
        _drop_in(root, unit, name, "feed.conf")
    for unit in _UNITS if watched.cgroups else ():
        _drop_in(root, unit, name, "containers.conf")
    if any(feed.startswith("unix:///run/anrad/") for feed in watched.feeds):
        _drop_in(root, _UNITS[1], name, "socket.conf")
    if watched.backend == "cuda":
        _drop_in(root, _UNITS[0], name, "gpu.conf")
    return _configure(root, name, watched)


def _install_units(root: Path) -> None:
    if root == Path("/"):
        check_python_is_reachable()
    # systemd would expand % and $ in the path.
    python = json.dumps(sys.executable, ensure_ascii=False).replace("%", "%%").replace("$", "$$")
    for unit in _UNITS + _LEARNING_UNITS:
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


def _configure(root: Path, name: str, watched: Config) -> bool:
    path = f"{CONFIG_FOLDER}/{name}.toml"
    if (root / path[1:]).exists():
        advice = '; give it backend = "cuda"' if watched.backend == "cuda" else ""
        tell(f"kept {path} as it is{advice}")
        return False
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
    if watched.recent_size:
        text = text.replace("# recent_size =", "recent_size =")
    if watched.learning_time != Config.learning_time:
        text = re.sub("# (learning_time =).*", rf'\1 "{watched.learning_time:.0f}s"', text)
    _write(root, path, re.sub(r"(?<=/)NAME\b", name, text))
    return True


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
