"""What the agent says, as Elastic Common Schema records. See docs/alerts.md."""

import os
import posixpath
import pwd
import time
from collections.abc import Collection
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from anrad.feeds.troubles import Trouble
from anrad.model_format.detection import Detection
from anrad.model_format.detectors import lineage
from anrad.model_format.effects import CONNECT, LISTEN, SEND, Effect
from anrad.model_format.errors import printable, some
from anrad.model_format.frames import CONTAINER_ENTRY, CONTAINER_START, Process, executable_of
from anrad.model_format.model import CAN, PACKETS, TABLE, VEHICLES
from anrad.model_format.patterns import address_of
from anrad.runtime_c.alerting.alert import Alert, Joined, Kind

Record = dict[str, Any]

_PREFIXES = {
    Kind.CHANGED_BINARY: "the program's file has changed since training, as has its behaviour: ",
    Kind.UNKNOWN_PROGRAM: "the model has never seen this program: ",
    Kind.KNOWN_ATTACK: "like an attack given in training: ",
}
_NOUNS = {TABLE: "stream", VEHICLES: "vehicle", CAN: "CAN", PACKETS: "traffic"}
_ECS_VERSION = "8.11.0"
_SEVERITY_NUMBERS = {"low": 21, "medium": 47, "high": 73}  # as Elastic's own detection rules
_MOST_DEEDS_TOLD, _MOST_CAUSES_TOLD, _MOST_CAUSES_LISTED = 4, 10, 100
_YEAR_9999 = 253_370_764_800


def notice(action: str, message: str, level: str = "info", **details: Any) -> Record:
    """A record about the agent itself."""
    record = _record("state", action, message, details)
    record["log"] = {"level": level}
    return record


def trouble_record(trouble: Trouble) -> Record:
    cause, count, _ = trouble
    return notice(cause.action, trouble.message, "warning", cause=cause.name, count=count)


def reason_of(alert: Alert) -> str:
    prefix = "" if alert.detector == lineage.NAME else _PREFIXES.get(alert.kind, "")
    return prefix + "; ".join(reason.text for reason in alert.reasons)


def headline_of(alert: Alert) -> str:
    return printable(f"{_subject(alert)}: {', '.join(alert.causes)}")[:200]


def also(joined: Collection[Joined]) -> str:
    deeds = list(dict.fromkeys(one.words for one in joined if one.words))
    if deeds:
        return printable(f"also {some(deeds, _MOST_DEEDS_TOLD)}")
    return printable(f"also involves {some([one.cause for one in joined], _MOST_CAUSES_TOLD)}")


def listed(alert: Alert, joined: Collection[Joined]) -> list[str]:
    causes = dict.fromkeys([*alert.causes, *(one.cause for one in joined)])
    return list(map(printable, causes))[:_MOST_CAUSES_LISTED]


def alert_record(alert: Alert, model_digest: str, joined: Collection[Joined] = ()) -> Record:
    reason = reason_of(alert)
    span = f"rows {alert.first_row} to {alert.last_row}"
    if alert.first_row == alert.last_row:
        span = f"row {alert.last_row}"
    if alert.detector == Detection.RSRNG:
        span = f"the process's {alert.frames} calls up to row {alert.last_row}"
    measure = f"{span}, score {alert.score:.3f} over threshold {alert.threshold:.3f}"
    message = f"{alert.severity}: {_subject(alert)}{' ' if alert.effect else ': '}{reason}"
    # Where its effects are seen, the calls with which a new program starts up say nothing.
    is_start_up = alert.kind is Kind.NEW_LAUNCH and alert.timeline
    told = [one for one in joined if one.words or not is_start_up]
    message += f"; it {also(told)}" if told else ""
    details = {
        "model": model_digest,
        "stream": printable(alert.stream.name),
        "context": alert.context,
        "detector": alert.detector,
        "causes": listed(alert, joined),
        "severity": alert.severity,
        "count": 1,
        "score": round(float(alert.score), 6),
        "threshold": round(alert.threshold, 6),
        "typical": round(alert.typical, 6),
        "frames": {
            "count": alert.frames,
            "first": alert.first_row,
            "last": alert.last_row,
            "worst": alert.worst_row,
        },
        "reasons": [r._replace(score=round(r.score, 6))._asdict() for r in alert.reasons],
    }
    record = _record(
        "alert",
        alert.kind.value,
        message if alert.detector == lineage.NAME or alert.effect else f"{message} ({measure})",
        details,
    )
    record["@timestamp"] = timestamp(alert.last_time) or record["@timestamp"]
    record["event"] |= _known(
        category=["intrusion_detection"],
        type=["info"],
        severity=_SEVERITY_NUMBERS[alert.severity],
        reason=printable(reason),
        start=timestamp(alert.first_time),
        end=timestamp(alert.last_time),
    )
    record["log"] = {"level": "critical" if alert.severity == "high" else "warning"}
    record["host"]["hostname"] = printable(alert.stream.host_or_local)
    if alert.stream.file:
        record["log"]["file"] = {"path": printable(alert.stream.file)}
    if alert.subject == VEHICLES:
        _add_place(record, alert)
    if alert.subject == PACKETS:
        record["related"] = {"ip": alert.stream.name.split(" <> ")}
    if alert.process:
        _add_process(record, alert.process, alert.stream.name)
    if alert.effect:
        _add_effect(record, alert.effect)
    if alert.timeline:
        details["timeline"] = [
            _known(time=timestamp(time), text=printable(effect.words()))
            for time, effect in alert.timeline
        ]
    return record


def timestamp(seconds: float) -> str | None:
    if not 0 <= seconds < _YEAR_9999:
        return None
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _record(kind: str, action: str, message: str, details: Record) -> Record:
    now = timestamp(time.time())
    return {
        "@timestamp": now,
        "message": printable(message),
        "event": {"kind": kind, "action": action, "module": "anrad", "created": now},
        "host": {"hostname": printable(os.uname().nodename)},
        "ecs": {"version": _ECS_VERSION},
        "anrad": details,
    }


def _subject(alert: Alert) -> str:
    process = alert.process
    if process is None or not process.program:
        context = f" ({alert.context})" if alert.context else ""
        spot = ", ".join(f"{round(value, 5):.10g}" for _, value in alert.place)
        return f"{_NOUNS[alert.subject]} {alert.stream.name}{context}" + (spot and f" at {spot}")
    container = process.container_name or process.container[:12]
    place = f"container {container}" if container else process.unit
    place += f" of pod {process.pod}" * bool(process.pod)
    user = "" if process.user is None else _user_name(process) or f"uid {process.user}"
    facts = ", ".join(filter(None, [f"pid {process.pid}" * bool(process.pid), user, place]))
    # Any process can choose its name, so one that is not trusted goes by its file.
    is_strange = alert.kind in (Kind.UNKNOWN_PROGRAM, Kind.CHANGED_BINARY)
    name = process.program if is_strange else process.name or process.program
    return f"{name} ({facts})" if facts else name


def _add_effect(record: Record, effect: Effect) -> None:
    record["anrad"]["effect"] = _known(
        action=effect.action, object=printable(effect.object), source=printable(effect.source)
    )
    record["event"]["outcome"] = "failure" if effect.error else "success"
    if effect.action in (CONNECT, SEND, LISTEN):
        side: Record = record.setdefault("server" if effect.action == LISTEN else "destination", {})
        address = address_of(effect.object)
        side["address"] = address.host.strip("[]") if address else printable(effect.object)
        side |= {"ip": side["address"], "port": address.port} if address else {}
    elif "/" in effect.object:
        path = printable(effect.object)
        directory, name = posixpath.split(path.rstrip("/") or "/")
        record["file"] = _known(
            path=path.rstrip("/") or "/",
            directory=directory,
            name=name,
            extension=posixpath.splitext(name)[1][1:],
            type="dir" if path.endswith("/") else "",
        )


def _add_place(record: Record, alert: Alert) -> None:
    place = record["anrad"]["place"] = dict(alert.place)
    record["device"] = {"id": printable(alert.stream.name)}
    if "latitude" in place:
        location = {"lat": place["latitude"], "lon": place["longitude"]}
        record["source"] = {"geo": {"location": location}}


def _add_process(record: Record, process: Process, thread: str) -> None:
    is_runtime = process.parent_program in (CONTAINER_START, CONTAINER_ENTRY)
    parent = "" if is_runtime else executable_of(process.parent_program)
    record["process"] = _known(
        pid=process.pid,
        executable=executable_of(process.program),
        name=printable(process.name),
        args=list(map(printable, process.arguments)),
        thread={"id": int(thread)} if thread.isdecimal() else None,
        parent=_known(pid=process.parent_pid, executable=parent),
    )
    if process.ancestors:
        ancestors = [{"pid": pid, "name": printable(name)} for pid, name in process.ancestors]
        record["anrad"]["ancestors"] = ancestors
    if process.user is not None:
        record["user"] = _known(id=str(process.user), name=_user_name(process))
    if process.unit:
        record["service"] = {"name": process.unit}
    if process.container:
        record["container"] = _known(
            id=printable(process.container),
            name=printable(process.container_name),
            image=_known(name=printable(process.image)),
        )
    if process.pod:
        record["orchestrator"] = {"resource": {"type": "pod", "name": printable(process.pod)}}


def _user_name(process: Process) -> str:
    # A container has its own names for the numbers.
    return "" if process.container else _host_user_name(process.user)


@lru_cache(256)
def _host_user_name(uid: int) -> str:
    try:
        return printable(pwd.getpwuid(uid).pw_name)
    except (KeyError, OverflowError):
        return ""


def _known(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value}
