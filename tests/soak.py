"""A live agent under load, while things go wrong around it. Usage, as root: soak.py SECONDS

The clock is moved for the agent alone.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

from anrad.agent.delivery.alert_log import log_files
from anrad.agent.service.health import status_facts
from support.commands import BIN, ROOT
from support.live import Puppet, records_in, wait_for
from support.puppets import build_puppet, learn_puppet
from support.rsyslog import Rsyslog

REQUESTS = 20_000  # between two rests of the load
MOST_GROWTH = 2e6  # bytes
CONFIG = """
model = "model"
alerts = "disk/alerts.jsonl"
syslog = ["{url}"]
heartbeat = "1s"
log_size = "200K"
log_files = 1000
evidence_size = "1M"
recent_size = "4M"
"""


class Soak:
    def __init__(self, folder, stack):
        self.folder, self.log = folder, folder / "disk/alerts.jsonl"
        self.log.parent.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "-", self.log.parent], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", self.log.parent], check=True)
        program = build_puppet(folder)
        self.model = learn_puppet(program)
        self.puppet = stack.enter_context(Puppet([program]))
        self.collector = Rsyslog(folder / "rsyslog", "tcp")
        self.collector.start()
        stack.callback(self.collector.stop)
        (folder / "agent.toml").write_text(CONFIG.format(url=self.collector.url))
        self.said = stack.enter_context(open(folder / "said", "w"))  # noqa: SIM115
        self.intruders, self.blind_to, self.memory = [], set(), []
        source = ROOT / "tests/support/shifted_clock.c"
        subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", folder / "clock.so"], check=True)
        self.set_clock(0)
        self.start_agent()
        stack.callback(lambda: self.agent.kill())

    def start_agent(self):
        clock = {"LD_PRELOAD": str(self.folder / "clock.so"), "SHIFT": str(self.folder / "clock")}
        watch = "run", "--config", self.folder / "agent.toml", "--pid", str(self.puppet.pid)
        self.agent = subprocess.Popen(
            [BIN / "anrad-agent", *watch], env=os.environ | clock, stderr=self.said
        )
        wait_for(lambda: (status_facts(self.log) or {}).get("pid") == self.agent.pid, "the agent")
        self.memory.append([])

    def set_clock(self, offset):
        (self.folder / "next").write_text(f"{offset:+}")
        (self.folder / "next").replace(self.folder / "clock")

    def work(self, seconds, is_seen=True):
        """Keep the service busy. Once a second it starts a program that it never has."""
        for _ in range(seconds):
            intruder = self.folder / f"intruder-{len(self.intruders)}"
            self.intruders.append(str(shutil.copy("/bin/true", intruder)))
            self.blind_to |= set() if is_seen else {str(intruder)}
            self.puppet.do(f"spawn {intruder}\t")
            end = time.monotonic() + 1
            while time.monotonic() < end:
                self.puppet.do(f"work {REQUESTS}", "spawn /bin/true\t")
                time.sleep(0.05)
            if is_seen:
                self.memory[-1].append(psutil.Process(self.agent.pid).memory_info().rss)

    @contextmanager
    def collector_is_killed(self):
        self.collector.process.send_signal(signal.SIGSTOP)  # so that it dies with unread records
        self.work(2)
        self.collector.stop()
        yield "sink-failed"
        self.collector.start()
        while not status_facts(self.log)["sinks"][self.collector.url]["is_up"]:
            self.work(1)

    @contextmanager
    def disk_fills(self):
        # It goes on taking whatever room the agent frees.
        script = "while :; do cat /dev/zero >>filler 2>/dev/null; sleep 0.02; done"
        with subprocess.Popen(["sh", "-c", script], cwd=self.log.parent) as filler:
            try:
                yield "log-failed"
            finally:
                filler.kill()
        self.log.with_name("filler").unlink()

    @contextmanager
    def log_is_rotated(self):
        self.log.rename(self.log.with_name(f"rotated-{len(self.intruders)}"))
        yield "heartbeat"

    @contextmanager
    def clock_jumps(self):
        self.set_clock(random.choice([-86400 * 400, -3600, 3600, 86400 * 400]))
        yield "heartbeat"
        assert abs(status_facts(self.log)["updated"] - time.time()) > 3000
        self.set_clock(0)

    @contextmanager
    def model_is_rubbish(self):
        whole = self.model.read_bytes()
        self.model.write_bytes(whole[: random.randrange(len(whole))] + random.randbytes(999))
        self.agent.send_signal(signal.SIGHUP)
        yield "reload-failed"
        self.model.write_bytes(whole)
        self.agent.send_signal(signal.SIGHUP)

    @contextmanager
    def agent_stalls(self):
        self.agent.send_signal(signal.SIGSTOP)
        self.puppet.do(f"work {100 * REQUESTS}")
        self.agent.send_signal(signal.SIGCONT)
        time.sleep(1)
        yield "events-lost"

    @contextmanager
    def agent_is_killed(self):
        self.agent.kill()
        self.agent.wait()
        self.work(2, is_seen=False)
        self.start_agent()
        yield "interrupted"

    def logged(self):
        parts = [*self.log.parent.glob("rotated-*"), *log_files(str(self.log))]
        records = [record for part in parts for record in records_in(part)]
        return sorted(records, key=lambda record: record["event"]["sequence"])

    def suffer(self, mishap):
        before = self.logged()
        with mishap() as action:
            self.work(8)
        self.work(4)
        after = self.logged()
        assert after[: len(before)] == before, f"{mishap.__name__}: a written record changed"
        told = {record["event"]["action"] for record in after[len(before) :]}
        assert action in told, f"{mishap.__name__} was not reported"
        print(f"{mishap.__name__}: {action}; {self.memory[-1][-1] / 1e6:.1f} MB", flush=True)

    def check(self):
        self.agent.terminate()
        assert self.agent.wait() == 0
        assert "Traceback" not in (self.folder / "said").read_text()
        records = self.logged()
        numbers = [record["event"]["sequence"] for record in records]
        assert numbers == list(range(1, len(records) + 1)), "the log has a gap"
        self.collector.process.terminate()
        self.collector.process.wait()
        sent = {json.loads(line["msg"])["event"]["sequence"] for line in self.collector.received()}
        assert sent == set(numbers), f"the collector lacks {sorted(set(numbers) - sent)}"
        alerted = {record["process"]["executable"] for record in records if "process" in record}
        missed = set(self.intruders) - alerted - self.blind_to
        assert not missed, f"no alert for {sorted(missed)}"
        lost = sum(record["anrad"].get("lost", 0) for record in records)
        beats = [record["anrad"] for record in records if record["event"]["action"] == "heartbeat"]
        ends = [beat for beat, later in pairwise(beats) if later["scored"] < beat["scored"]]
        ends.append(records[-1]["anrad"])
        assert lost == sum(end["lost_frames"] for end in ends), "a loss was not reported"
        longest = max(self.memory, key=len)
        quarter = len(longest) // 4
        early, late = median(longest[quarter : 2 * quarter]), median(longest[-quarter:])
        print(f"{sum(end['scored'] for end in ends):,} calls scored; {lost:,} lost and reported")
        print(f"{len(records):,} records, in the log and at the collector")
        print(f"{len(self.intruders) - len(self.blind_to):,} intruders while it ran, all alerted")
        print(f"memory: {early / 1e6:.1f} MB in the second quarter, {late / 1e6:.1f} in the last")
        assert late - early < MOST_GROWTH


def main(seconds):
    random.seed(0)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        soak, start, counts = Soak(Path(folder), stack), time.monotonic(), Counter()
        mishaps = [soak.collector_is_killed, soak.disk_fills, soak.clock_jumps]
        mishaps += [soak.log_is_rotated, soak.model_is_rubbish, soak.agent_stalls]
        soak.work(4)
        # Kills come last, so that one process lives long enough to show a leak.
        for share, more in (0.8, []), (1, [soak.agent_is_killed]):
            while True:
                for mishap in random.sample(mishaps + more, len(mishaps + more)):
                    soak.suffer(mishap)
                    counts[mishap.__name__] += 1
                if time.monotonic() - start >= share * seconds:
                    break
        print(f"{time.monotonic() - start:.0f} s:", dict(counts))
        soak.check()


if __name__ == "__main__":
    main(int(sys.argv[1]))
