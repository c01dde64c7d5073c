"""One agent's files, as the commands that look after its model see them."""

import argparse
import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

from anrad.agent.config import Config, config_of, path_of
from anrad.agent.delivery.alert_log import headline, lines_after, parsed
from anrad.agent.evidence.capture import evidence_folder
from anrad.agent.evidence.folder import recordings_in
from anrad.agent.evidence.recent import recent_folder
from anrad.agent.service.health import status_facts
from anrad.compiler.changes import changes
from anrad.feeds.recordings.reader import alert_in
from anrad.feeds.stored import StoredFeed
from anrad.model_format.errors import AnradError, printable, tell
from anrad.model_format.frames import Batch
from anrad.model_format.model import Model, ModelFile
from anrad.model_format.storage import load, save
from anrad.runtime_c.alerting.alert import Alert, Kind
from anrad.runtime_c.scorer import Scorer

_DAYS_KEPT = 7


class Incident(NamedTuple):
    """An alert from the log, or from a replay."""

    id: int  # of the first record, for a repeat; 0 in a replay
    kind: str
    detector: str
    stream: str
    context: str
    pid: int
    first_row: int
    last_row: int
    worst_row: int
    start: float
    end: float
    headline: str = ""
    causes: tuple[str, ...] = ()

    @classmethod
    def replayed(cls, alert: Alert) -> "Incident":
        whose = (
            printable(alert.stream.name),
            alert.context,
            alert.process.pid if alert.process else 0,
        )
        rows = alert.first_row, alert.last_row, alert.worst_row
        return cls(0, alert.kind, alert.detector, *whose, *rows, alert.first_time, alert.last_time)

    @property
    def is_upgrade(self) -> bool:
        return self.kind in (Kind.CHANGED_BINARY, Kind.UNKNOWN_PROGRAM)


class Deployment:
    """Or a copy of them from another host, or one file of evidence, which is its own log."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.is_evidence = options.agent.endswith(".rec")
        self.config = Config(alerts=options.agent) if self.is_evidence else _config(options.agent)
        self.log, self.model_path = self.config.alerts, options.model or self.config.model

    @cached_property
    def stored(self) -> ModelFile:
        return load(self._model_file())

    @cached_property
    def incidents(self) -> dict[int, Incident]:
        """All alerts of the log and its rotated parts, by their sequence."""
        found = {}
        lines = (
            [f"{alert_in(self.log)}\n".encode()] if self.is_evidence else lines_after(self.log, 0)
        )
        for record in filter(None, map(parsed, lines)):
            with suppress(KeyError, TypeError, ValueError):  # a notice, or not the agent's own
                event, details = record["event"], record["anrad"]
                times = (event.get(name, record["@timestamp"]) for name in ("start", "end"))
                found[event["sequence"]] = Incident._make(
                    [
                        details.get("repeat_of", event["sequence"]),
                        event["action"],
                        *(details[name] for name in ("detector", "stream", "context")),
                        record.get("process", {}).get("pid", 0),
                        *(details["frames"][name] for name in ("first", "last", "worst")),
                        *(datetime.fromisoformat(text).timestamp() for text in times),
                        printable(headline(record)),
                        tuple(details.get("causes", ())),
                    ]
                )
        return found

    def incident(self, sequence: int | None) -> Incident:
        """The record of a repeat stands for the alert that it repeats. Evidence needs no id."""
        if self.is_evidence and not self.incidents:
            raise AnradError(f"{self.log} does not tell its alert; give the log and the alert's id")
        if sequence is None and not self.is_evidence:
            raise AnradError("give the id of an alert")
        sequence = next(iter(self.incidents)) if sequence is None else sequence
        if sequence not in self.incidents:
            raise AnradError(f"{self.log} has no alert {sequence}; `anrad-agent status` lists ids")
        return self.incidents.get(self.incidents[sequence].id, self.incidents[sequence])

    def causes(self, incident: Incident) -> set[str]:
        """Give those of all its records."""
        records = (other for other in self.incidents.values() if other.id == incident.id)
        return {cause for record in records for cause in record.causes}

    def replay(self, batches: Iterable[Batch], model: Model | None = None) -> Iterator[Alert]:
        model, policy = model or self.stored.model, self.config.policy()
        scorer = Scorer(model, scores_frames=False, policy=policy)
        return chain.from_iterable(scorer.score(batch).alerts for batch in batches)

    def evidence(self, incident: Incident) -> list[Path]:
        """The first file is the alert's; any others are of its repeats."""
        if self.is_evidence:
            return [Path(self.log)]
        files = recordings_in(evidence_folder(self.log))
        return [file for file in files if int(file.name.partition(".")[0]) == incident.id]

    def needed_evidence(self, incident: Incident) -> list[Path]:
        if not (files := self.evidence(incident)):
            raise AnradError(
                f"the frames of alert {incident.id} were not kept, or newer ones have replaced "
                "them; see evidence_size"
            )
        return files

    def recent(self, since: float = 0.0) -> list[Path]:
        files = []
        for path in recordings_in(recent_folder(self.log)):
            with suppress(FileNotFoundError):
                files += [path] * (path.stat().st_mtime + 1 >= since)
        return files

    def batches(self, files: Sequence[Path]) -> Iterator[Batch]:
        """Read files that the agent may be writing or removing just now."""
        for path in files:
            try:
                feed = StoredFeed.for_model([str(path)], self.stored.model, None, lambda _: None)
                yield from feed.batches()
            except (AnradError, FileNotFoundError):
                if path.exists() and path.stat().st_size:
                    raise

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep two commands from each updating the same old model."""
        folder = os.open(os.path.dirname(os.path.realpath(self._model_file())), os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)

    def offer(self, new: ModelFile, output: str | None, is_agreed: bool) -> None:
        """Say what changes. Write to `output`, or replace the agent's model if the user agrees."""
        print("\n".join(map(printable, changes(self.stored.model, new.model))), flush=True)
        if output:
            StoredFeed([self.log], new.model.reading, tell).refuse_to_overwrite(output)
            save(new, output)
            tell(f"wrote {output}")
        elif is_agreed or _agrees(f"replace {printable(self.model_path)}?"):
            self._replace(new)
            tell(f"wrote {self.model_path}; the old one is {self.model_path}.previous")
            self._reload()
        else:
            tell("nothing was changed; give --yes to replace the model, or -o for a new file")

    def _model_file(self) -> str:
        if not self.model_path:
            raise AnradError(f"{self.log} does not name its model; give --model")
        return str(self.model_path)

    def _replace(self, new: ModelFile) -> None:
        """Keep the last model, and the first one that was replaced on each of the last days."""
        path = Path(self.model_path)
        if load(path, training=False).digest != self.stored.digest:
            raise AnradError(f"{path} has been replaced meanwhile; run the command again")
        for ending in "previous", time.strftime("%Y-%m-%d"):
            copy = path.with_name(f"{path.name}.{ending}")
            if ending == "previous" or not copy.exists():
                save(self.stored, copy, like=path)
        save(new, path)
        days = [dated for dated in path.parent.glob("*.????-??-??") if dated.stem == path.name]
        for old in sorted(days)[:-_DAYS_KEPT]:
            old.unlink()

    def _reload(self) -> None:
        """The status file is the agent's word, so check that its process does hold the log."""
        with suppress(psutil.Error, OSError, KeyError, TypeError, ValueError):
            agent = psutil.Process((status_facts(self.log) or {})["pid"])
            log = os.stat(self.log)
            links = (
                f"/proc/{agent.pid}/fd/{descriptor}"
                for descriptor in os.listdir(f"/proc/{agent.pid}/fd")
            )
            if any(os.path.exists(link) and os.path.samestat(os.stat(link), log) for link in links):
                agent.send_signal(signal.SIGHUP)
                tell(f"the agent, pid {agent.pid}, is reloading")
                return
        tell("it takes effect when the agent is reloaded or started")


def _config(agent: str) -> Config:
    """A folder stands for the one log in it, but an instance's name goes first."""
    if os.path.isdir(agent) and not os.path.isfile(path_of(agent)):
        logs = [path for path in Path(agent).glob("*.evidence") if path.with_suffix("").is_file()]
        if len(logs) != 1:
            raise AnradError(f"{agent} holds {len(logs)} logs with evidence; give the log itself")
        agent = str(logs[0].with_suffix(""))
    return config_of(agent)


def _agrees(question: str) -> bool:
    if not sys.stdin.isatty():
        return False
    print(question, "[y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
