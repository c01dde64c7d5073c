"""Which container a process is in, from the files that its runtime keeps."""

import glob
import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from anrad.model_format.frames import IN_IMAGE, Process

DOCKER = "/var/lib/docker/containers"
CONTAINERD, RUNC = "/run/containerd/io.containerd.runtime.v2.task", "/run/runc"
MONITOR = "conmon"  # of podman and CRI-O, whose cgroup is named like its container's

_RUNTIME = re.compile(r"(.*/)?(memfd:)?(runc|crun|youki)(_cloned\b.*)?|/memfd:\w+_cloned:/.*")
_MOST_KEPT = 1024
_UNIT_ENDINGS = ".service", ".slice", ".socket", ".mount"
# As containerd, CRI-O, Docker's shim and the image specification label them.
_LABELS = {
    "name": ("io.kubernetes.cri.container-name", "io.kubernetes.container.name"),
    "image": (
        *("io.kubernetes.cri.image-name", "io.kubernetes.cri-o.ImageName"),
        "org.opencontainers.image.ref.name",
    ),
    "pod": ("io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"),
}


class Container(NamedTuple):
    id: str
    name: str = ""
    image: str = ""
    pod: str = ""


_last_in: dict[str, Container] = {}  # by cgroup, since it may be gone when its calls are read


def is_runtime(process: Process, cgroup: str) -> bool:
    """Say whether it prepares or minds a container. runc may run from a mount with no name."""
    is_nameless = process.program.strip(".") == "/" and process.name.startswith(("runc", "exe"))
    return is_nameless or MONITOR in cgroup or bool(_RUNTIME.fullmatch(process.program))


def placed(process: Process, cgroup: str, before: Process | None = None) -> Process:
    """Add what the host tells of its container, unless that is known of what ran `before`."""
    found: Container | None
    if before and before.image:
        found = Container(before.container, before.container_name, before.image, before.pod)
    else:
        found = _by_id(process.container) if process.container else _by_cgroup(cgroup)
    if not found:
        return process
    program = process.program + (IN_IMAGE + family_of(found.image) if found.image else "")
    return process._replace(
        program=program,
        unit="",
        container=found.id,
        container_name=found.name,
        image=found.image,
        pod=found.pod,
    )


def family_of(image: str) -> str:
    """Leave out the registry and the version, which differ between hosts and releases."""
    *folders, last = image.partition("@")[0].split("/")
    name, _, tag = last.partition(":")
    folders = folders[bool(folders and re.search(r"[.:]|^localhost$", folders[0])) :]
    is_version = tag in ("", "latest", "stable") or re.search(r"\d", tag)
    return "/".join([*folders, name if is_version else last]).removeprefix("library/")


def _by_id(identifier: str) -> Container | None:
    with suppress(LookupError):
        return _known(identifier)
    return None


@lru_cache(_MOST_KEPT)
def _known(identifier: str) -> Container:
    """A failure is not cached, since the runtime may not have written its files yet."""
    found: dict[str, str] = {}
    for facts in _facts_of(identifier):
        found |= {key: value for key, value in facts.items() if value and isinstance(value, str)}
    if not found:
        raise LookupError
    return Container(identifier, **found)


def _facts_of(identifier: str) -> Iterator[dict[str, Any]]:
    with suppress(AttributeError, KeyError, TypeError, ValueError):  # another version's files
        for listed in _files(f"{_storage()}/*-containers/*containers.json"):
            for entry in (entry for entry in listed if entry["id"] == identifier):
                details = json.loads(entry["metadata"])
                yield {"name": details.get("name"), "image": details.get("image-name")}
        for config in _files(f"{DOCKER}/{identifier}/config.v2.json"):
            yield {"name": config["Name"].lstrip("/"), "image": config["Config"]["Image"]}
            yield _labelled(config["Config"].get("Labels") or {}) | {"image": ""}
        for folder in f"{CONTAINERD}/*/{identifier}", f"{_storage()}/*/{identifier}/userdata":
            for config in _files(f"{folder}/config.json"):
                labels = config.get("annotations") or {}
                yield _labelled({key: labels[key] for key in labels if "kubernetes" in key})


def _storage() -> str:
    """Find where podman and CRI-O keep their containers."""
    path = os.environ.get("CONTAINERS_STORAGE_CONF", "/etc/containers/storage.conf")
    with suppress(OSError, ValueError, KeyError), open(path, "rb") as file:
        return glob.escape(str(tomllib.load(file)["storage"]["graphroot"]))
    return "/var/lib/containers/storage"


def _by_cgroup(cgroup: str) -> Container | None:
    """Bare runc takes any id, and any cgroup."""
    if not cgroup or cgroup.endswith(_UNIT_ENDINGS):
        return None
    for state in _files(f"{RUNC}/*/state.json"):
        with suppress(AttributeError, KeyError, TypeError):
            if cgroup in map(os.path.basename, state["cgroup_paths"].values()):
                labels = dict(label.partition("=")[::2] for label in state["config"]["labels"])
                if len(_last_in) == _MOST_KEPT:
                    _last_in.clear()
                _last_in[cgroup] = Container(str(state["id"]), **_labelled(labels))
    return _last_in.get(cgroup)


def _labelled(labels: dict[str, str]) -> dict[str, str]:
    return {field: next(filter(None, map(labels.get, keys)), "") for field, keys in _LABELS.items()}


def _files(pattern: str) -> Iterator[Any]:
    for path in glob.glob(pattern):
        with suppress(OSError, ValueError), open(path, "rb") as file:
            yield json.load(file)
