"""Compiling on many cores or a real Dask cluster, and being killed."""

import json
import os
import signal
import struct
import subprocess
import zlib
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest

from anrad.compiler.cluster import Cluster
from anrad.compiler.detectors.rsrng import sample as mix_sample
from anrad.compiler.detectors.rsrng import store as mix_store
from anrad.compiler.detectors.rsrng.store import MixStore
from anrad.compiler.settings import DEFAULT
from anrad.compiler.store import frames
from anrad.compiler.store.frames import FrameStore
from anrad.compiler.training import train
from anrad.feeds.job import CALL_FEATURES
from anrad.feeds.recordings.format import PREAMBLE
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.feeds.stored import StoredFeed
from anrad.feeds.workers import INLINE, Workers
from anrad.model_format import section
from anrad.model_format.effects import Effect
from anrad.model_format.frames import Stream
from anrad.model_format.from_arrays import batch_from_arrays
from anrad.model_format.model import FIRST_VALUE, Reading
from anrad.model_format.storage import load
from support.calls import NOON, process_batch
from support.commands import BIN, program, refusal, run
from support.data import machine_rows, service_calls, write_csv
from support.live import free_port, wait_for
from support.mixes import work_with_lookups

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def started(*arguments):
    with subprocess.Popen([BIN / "dask", *map(str, arguments)], **QUIET) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address, and its two worker processes."""
    file, loopback = tmp_path / "scheduler.json", ("--host", "127.0.0.1", "--no-dashboard")
    loopback += ("--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
    with ExitStack() as stack:
        stack.enter_context(started("scheduler", "--port", 0, *loopback))
        worker = "worker", "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path, *loopback
        workers = [stack.enter_context(started(*worker)) for _ in range(2)]
        address = json.loads(wait_for(lambda: file.exists() and file.read_text()))["address"]
        with closing(Cluster(address)) as opened:
            opened._client.wait_for_workers(2, 60)
        yield address, workers


@pytest.fixture
def traces(tmp_path):
    (tmp_path / "traces").mkdir()
    for seed in range(6):
        (tmp_path / f"traces/{seed}").write_text(" ".join(work_with_lookups(4000, seed)))
    return tmp_path / "traces"


def test_a_cluster_gives_the_same_bytes_and_survives_the_loss_of_a_worker(
    cluster, traces, tmp_path
):
    address, workers = cluster
    table = write_csv(tmp_path / "rows.csv", machine_rows(4000))
    local, remote = tmp_path / "local", tmp_path / "remote"
    for more in [table], [traces], [traces, "--update", tmp_path / "first"]:
        run("anrad-compile", *more, "-o", local)
        run("anrad-compile", *more, "-o", remote, "--scheduler", address)
        assert local.read_bytes() == remote.read_bytes()
        local.rename(tmp_path / "first")

    # Stopped, a worker keeps the tasks that it is given. It is killed while it has some.
    def is_waited_for(client):
        def held(dask_scheduler):
            return [
                len(worker.processing)
                for worker in dask_scheduler.workers.values()
                if worker.address == stopped
            ]

        return any(client.run_on_scheduler(held))

    with closing(Cluster(address)) as opened:
        pids = opened._client.run(os.getpid)
    (stopped,) = (name for name, pid in pids.items() if pid == workers[0].pid)
    episodes = traces, "--episode", 1000
    run("anrad-compile", *episodes, "-o", local)
    command = [BIN / "anrad-compile", *map(str, episodes), "-o", remote, "--scheduler", address]
    with (
        closing(Cluster(address)) as watcher,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as compiler,
    ):
        assert compiler.stderr.readline().startswith("reading")
        workers[0].send_signal(signal.SIGSTOP)
        wait_for(lambda: is_waited_for(watcher._client))
        workers[0].kill()
        assert "wrote" in compiler.stderr.read()
    assert local.read_bytes() == remote.read_bytes()


def record_fleet(folder, programs=3):
    """Six hosts. Each has a process that stays, beside some that come and go and have effects."""
    folder.mkdir()
    for host in range(6):
        with closing(RecordingWriter(str(folder / f"{host}.rec"), 1 << 30)) as writer:
            for n in range(24):
                calls = work_with_lookups(150, 24 * host + n)
                batch = process_batch(
                    calls, f"/bin/p{n % programs}", pid=10 + n, time=NOON + 60 * n
                )
                stays = n % 4 == 0
                writer.add(
                    batch._replace(
                        streams=[Stream("", str(slot), f"host-{host}") for slot in range(2)],
                        stream=batch.stream + stays,
                        sightings=[one._replace(stream=int(stays)) for one in batch.sightings],
                        ended=[] if stays else [0],
                        effects=[Effect(at, "read", f"/srv/{at}/{n % 5}.txt") for at in (7, 99)],
                    )
                )
    return folder


def trained(folder, workers, in_runs=True):
    feed = StoredFeed([str(folder)], Reading(), print)
    batches = feed.in_runs(workers) if in_runs else feed
    stored = train(batches, CALL_FEATURES, Reading(), DEFAULT, 5000.0, workers=workers)
    return section.pack(stored.model), stored.training


@pytest.mark.parametrize("weight", [2_000, 20_000], ids=["inside files", "between files"])
def test_shards_give_the_same_bytes_wherever_they_run(cluster, tmp_path, monkeypatch, weight):
    monkeypatch.setattr(frames, "_SHARD_WEIGHT", weight)
    monkeypatch.setattr(mix_store, "_MIXES_A_SHARE", 100)
    folder = record_fleet(tmp_path / "fleet")
    with closing(Workers()) as threads, closing(Cluster(cluster[0])) as dask:
        assert trained(folder, INLINE) == trained(folder, threads) == trained(folder, dask)


def test_runs_and_shards_that_end_with_a_file_change_nothing(tmp_path, monkeypatch):
    folder = record_fleet(tmp_path / "fleet", programs=1)
    plain = trained(folder, INLINE, in_runs=False)
    assert trained(folder, INLINE) == plain
    monkeypatch.setattr(frames, "_SHARD_WEIGHT", 20_000)
    with closing(FrameStore(CALL_FEATURES)) as store:
        for batch in StoredFeed([str(folder)], Reading(), print):
            store.add(batch)
        assert len(store.general.shards()) > 1
    assert trained(folder, INLINE) == plain


def test_a_damaged_recording_is_named_by_a_worker_too(cluster, tmp_path):
    packed = b"not zlib"
    header = struct.pack("<III", len(packed), len(packed) ^ 0xFFFFFFFF, zlib.crc32(packed))
    (tmp_path / "bad.rec").write_bytes(PREAMBLE + header + packed)
    given = tmp_path / "bad.rec", "-o", tmp_path / "model", "--scheduler", cluster[0]
    assert "bad.rec: damaged recording" in refusal("anrad-compile", *given)


def test_an_address_with_no_scheduler_is_named(traces, tmp_path):
    compile_ = "anrad-compile", traces, "-o", tmp_path / "model", "--scheduler"
    assert "no Dask scheduler" in refusal(*compile_, f"tcp://127.0.0.1:{free_port()}")


@pytest.mark.parametrize("programs", [1, 6])
def test_the_number_of_cores_does_not_change_the_model(tmp_path, programs):
    traces = record_fleet(tmp_path / "fleet", programs)
    run("anrad-compile", traces, "-o", tmp_path / "all")
    one = {min(os.sched_getaffinity(0))}
    run(
        "anrad-compile",
        traces,
        "-o",
        tmp_path / "one",
        preexec_fn=lambda: os.sched_setaffinity(0, one),
    )
    assert (tmp_path / "all").read_bytes() == (tmp_path / "one").read_bytes()


def test_mixes_that_are_sampled_in_rounds_keep_the_rare_ones(monkeypatch):
    monkeypatch.setattr(mix_sample, "_MOST_CANDIDATES", 50)
    rare = ["openat", "fsync", "rename"] * 300
    calls = [*rare, *service_calls(80_000)]
    batch = batch_from_arrays({"call": np.array(calls)}, CALL_FEATURES, None, None, None)
    with closing(FrameStore(CALL_FEATURES)) as store, closing(MixStore()) as mixes:
        store.add(batch)
        store.flush()
        mixes.count(store.general, INLINE)
        _, recent = mix_sample.sample_mixes(mixes.of(), store.general.folds, 90, INLINE)
    assert recent.counts[:, FIRST_VALUE + store.features[0].vocabulary.index("fsync")].max() > 0
    assert recent.weights.sum() == pytest.approx(len(calls) / 250, rel=0.01)


def test_killed_at_any_call_that_writes_the_compiler_leaves_a_whole_model(service_file, tmp_path):
    (tmp_path / "trace").write_text(" ".join(service_calls(300, 5)))
    old = service_file.read_bytes()
    update = [
        BIN / "anrad-compile",
        tmp_path / "trace",
        "--update",
        service_file,
        "-o",
        service_file,
    ]
    calls = "write,chmod,fchmod,fchown,fsync,rename,renameat,renameat2,unlink,unlinkat"
    strace = [program("strace"), "-o", tmp_path / "calls", "-e", f"trace={calls}"]
    subprocess.run([*strace, *update], check=True, **QUIET)
    new, outcomes = service_file.read_bytes(), []
    made = [line.partition("(")[0] for line in (tmp_path / "calls").read_text().splitlines()[:-1]]
    first = made.index("fchmod") - 2  # before that nothing but the frames is written
    for index, name in list(enumerate(made))[first : made.index("fsync") + 5]:
        service_file.write_bytes(old)
        inject = f"inject={name}:signal=KILL:when={made[: index + 1].count(name)}"
        assert subprocess.run([*strace, "-e", inject, *update], **QUIET).returncode
        outcomes.append([old, new].index(service_file.read_bytes()))
        load(service_file)
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}
