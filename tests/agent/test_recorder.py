import re
import signal
from types import SimpleNamespace

from anrad.agent.config import Config
from anrad.agent.recording.calls import CallRecorder
from anrad.agent.recording.novelty import Novelty
from anrad.agent.recording.thinning import Thinner
from anrad.feeds.live.targets import Losses
from support.calls import NOON, process_batch
from support.commands import BIN, refusal, run, score
from support.data import read_frames, service_calls
from support.live import Puppet, agent, wait_for

FEED = SimpleNamespace(name="test", matching=dict, losses=Losses)
NIGHTLY = ["flock", "rename", "unlink", "fsync", "kill", "rename", "fsync", "flock"]


def record(path, limit, batches):
    recorder = CallRecorder(Config(recording=str(path), recording_size=limit))
    recorder.start(FEED)
    for batch in batches:
        recorder.take(batch)
    goes_on = recorder.tick()
    recorder.stop()
    return goes_on


def week():
    for hour in range(7 * 24):
        calls = service_calls(6400, seed=hour)[: 128 * 200]
        # The job starts a run of its own, as it does after a thread has slept.
        calls[1280:1280] = NIGHTLY * (hour % 24 == 23) + ["mount", "sync"] * (hour == 150)
        yield process_batch(calls, pid=hour + 1, time=NOON + 3600 * hour)
    yield process_batch(["brk"], "/bin/gzip", started_by="/bin/web")


def test_under_its_limit_a_week_keeps_the_nights_rare_jobs(tmp_path):
    path, limit = tmp_path / "week.rec", 150_000
    assert record(path, limit, week())
    assert path.stat().st_size <= limit
    frames = read_frames(path)
    assert len(frames) < 7 * 24 * 128 * 200 / 3
    text = " ".join(frame["call"] for frame in frames)
    assert text.count(" ".join(NIGHTLY)) == 7
    assert "mount sync" in text
    assert frames[-1]["context"] == "/bin/gzip"
    assert max(frame["time"] for frame in frames if frame["row"] > 3000) > NOON + 3 * 86_400

    run("anrad-compile", path, "-o", tmp_path / "model")
    record(tmp_path / "whole.rec", 1 << 30, week())
    assert {line["alerts"] for line in score(tmp_path / "model", tmp_path / "whole.rec")} == {"0"}


def test_endless_novelty_stops_at_the_limit(tmp_path, capsys):
    calls = service_calls(100)
    batches = (process_batch(calls, f"/bin/{number}") for number in range(2000))
    assert not record(tmp_path / "r", 20_000, batches)
    assert 10_000 < (tmp_path / "r").stat().st_size <= 20_000
    assert "reached its size limit" in capsys.readouterr().err


def test_it_says_how_many_patterns_are_new(puppet, tmp_path):
    with agent("record", "-o", tmp_path / "r", "--pid", puppet.pid) as process:
        puppet.do("work 1000")
        report = process.stderr.readline()
    patterns, new = re.search(r"(\d+) patterns.*; (\d+) new in the last", report).groups()
    assert 5 < int(patterns) == int(new) < 30


def test_a_killed_recorder_leaves_what_it_had_written(puppet, tmp_path):
    with agent("record", "-o", tmp_path / "r", "--pid", puppet.pid) as process:
        puppet.do("work 1000")
        wait_for(lambda: (tmp_path / "r").stat().st_size > 100)
        process.kill()
    assert [frame["call"] for frame in read_frames(tmp_path / "r")].count("getppid") == 1000


def test_it_stops_after_its_duration_and_says_if_it_saw_nothing(puppet, tmp_path):
    arguments = "record", "-o", tmp_path / "r", "--pid", puppet.pid, "--duration", "0.3s"
    assert "no call was recorded" in refusal("anrad-agent", *arguments)


def test_a_stop_is_passed_to_the_command_whose_status_is_the_agents(puppet_path, tmp_path):
    with Puppet(
        [BIN / "anrad-agent", "record", "-o", tmp_path / "r", "--", puppet_path]
    ) as process:
        process.do("work 1")
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


def test_a_gap_in_a_thinned_stream_repeats_no_call():
    novelty = Novelty()
    common = ["read", "write"] * 1280
    for _ in range(40):  # until even its first calls are common
        novelty.judge(process_batch(common))
    batch = process_batch(common + [f"rare{number}" for number in range(256)])
    batch.gap[len(common)] = True
    batch.time[len(common) + 128 :] += 1  # a second run, after the one with the gap
    kept = Thinner(novelty, 1000, 1000).thin(batch, novelty.judge(batch))
    assert kept.row[kept.row > len(common)].tolist() == batch.row[len(common) :].tolist()
