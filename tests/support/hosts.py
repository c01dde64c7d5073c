"""Made-up hosts that run one service, each under its own name, address and pids."""

import json
import random
from contextlib import closing

from anrad.agent.alerting import Alerting
from anrad.agent.config import Config
from anrad.agent.delivery.journal import Journal
from anrad.model_format.effects import Effect
from anrad.model_format.frames import Stream
from anrad.model_format.storage import load
from support.calls import NOON, process_batch, write_recording
from support.data import service_calls

NAMES = [
    *("hermes", "zeus", "hera", "apollo", "athena", "ares", "iris", "nike", "rhea", "shop"),
    *(f"web-{number:02}" for number in range(5, 10)),
    *(f"{name}.example.org" for name in ("oak", "elm", "fir", "yew", "ash")),
]
WEB, BINARY = "/usr/bin/shop", "4096:sha256:aa"


class Host:
    def __init__(self, name):
        self.name, self._random = name, random.Random(name)
        self._subnet = f"10.{self._random.randrange(256)}.{self._random.randrange(256)}"
        self._nickname = "".join(self._random.choices("ghijklmnopqrstuvwxyz", k=7))
        self._pid = self._random.choice([700, 700, self._random.randrange(1000, 30_000)])

    def process(self, *deeds, at=0, program=WEB, **details):
        """A deed is "action object"."""
        self._pid += 1
        calls = service_calls(40, seed=self._random.randrange(1000))
        batch = process_batch(calls, program, self._pid, NOON + at, **{"binary": BINARY} | details)
        return batch._replace(
            streams=[Stream("", str(self._pid), self.name)],
            effects=[Effect(20, *deed.rsplit(" ", 1)) for deed in deeds],
        )

    def work(self, start=0, minutes=10, **details):
        name, short = self.name, self.name.partition(".")[0]
        first = self.process(
            f"read /etc/ssl/private/{name}.key",
            f"read /etc/shop/{short}.conf",
            f"create /run/shop/{short}.pid",
            f"listen /run/shop/{name}.sock",
            f"listen {self._subnet}.7:443",
            f"listen 93.{self._subnet[3:]}.7:8443",
            at=start,
            **details,
        )
        rest = (
            self.process(
                f"read /srv/pages/{self._random.choice(['index', 'cart', 'help'])}.html",
                f"write /var/log/shop/{name}.log",
                f"write /var/spool/shop/{short}/queue",
                f"write /var/lib/shop/{self._nickname}/state",
                f"connect {self._subnet}.7:443",
                f"connect {self._subnet}.9:5432",
                "connect 10.0.0.2:6379",
                at=start + 60 * minute,
                **details,
            )
            for minute in range(minutes)
        )
        return [first, *rest]

    def record(self, folder, batches):
        folder.mkdir(exist_ok=True)
        return write_recording(folder / f"{self.name}.rec", batches)

    def watch(self, model, folder, batches, **settings):
        """Fill its log's folder as its agent would. Give that folder."""
        log = folder / self.name / "alerts.jsonl"
        log.parent.mkdir(parents=True)
        config = Config(alerts=str(log), **settings)
        with (
            closing(Journal(config)) as journal,
            closing(Alerting(load(model), journal, config)) as alerting,
        ):
            for batch in batches:
                alerting.take(batch)
        here = {"host": {"hostname": self.name}}
        records = [json.loads(line) | here for line in log.read_text().splitlines()]
        log.write_text("".join(f"{json.dumps(record)}\n" for record in records))
        return log.parent
