"""The eBPF probe in the real kernel."""

import os
import select
import shutil
import signal
import subprocess
from collections import defaultdict
from contextlib import closing

import pytest

from anrad.feeds.calls.kernel_feed import KernelFeed
from anrad.feeds.live.targets import Target
from anrad.feeds.stored import StoredFeed
from anrad.model_format.errors import AnradError
from anrad.model_format.model import Reading
from support.commands import BIN, attempt, program, refusal, run
from support.data import read_frames
from support.live import Puppet, agent, inside, remove_cgroup


def by_thread(frames):
    threads = defaultdict(list)
    for frame in frames:
        threads[frame["stream"]].append((frame["call"], os.path.basename(frame["context"])))
    return threads


def calls_in(recording):
    return [frame["call"] for frame in read_frames(recording)]


def processes_in(recording):
    feed = StoredFeed([str(recording)], Reading(), print)
    return [sighting.process for batch in feed for sighting in batch.sightings]


@pytest.fixture
def recording(as_root, tmp_path):
    return tmp_path / "calls.rec"


def test_the_trace_of_a_threaded_forking_program_equals_straces(family, recording, tmp_path):
    """Both watch the same run, so that even the calls that depend on timing must agree."""
    strace = [program("strace"), "-f", "-o", tmp_path / "log", "./first"]
    assert (
        attempt("anrad-agent", "record", "-o", recording, "--", *strace, cwd=family).returncode == 7
    )
    expected, found = by_thread(read_frames(tmp_path / "log")), by_thread(read_frames(recording))
    assert len(expected) == 3
    for thread, calls in expected.items():
        if calls[0] == ("execve", "first"):  # before that, the thread was strace's own child
            assert found[thread][-len(calls) :] == [("execve", "strace"), *calls[1:]]
        else:
            assert found[thread] == calls


def test_a_command_is_traced_from_its_exec_and_nothing_else_is(family, recording, puppet):
    attempt("anrad-agent", "record", "-o", recording, "--", "./first", cwd=family)
    frames = read_frames(recording)
    assert {frame["context"] for frame in frames} == {f"{family}/first", f"{family}/second"}
    assert [frame["call"] for frame in frames if frame["row"] == 1].count("execve") == 1
    assert len({frame["stream"] for frame in frames}) == 3
    assert len({frame["owner"] for frame in frames}) == 2


def test_a_running_process_is_found_with_its_threads_and_later_children(recording, puppet):
    with agent("record", "-o", recording, "--pid", puppet.pid):
        puppet.do("work 1000", "spawn /bin/true")
    frames = read_frames(recording)
    marked = [frame for frame in frames if frame["call"] == "getppid"]
    assert len(marked) == 1000
    assert marked[0]["owner"] == puppet.pid != int(marked[0]["stream"])
    assert os.path.realpath("/bin/true") in {frame["context"] for frame in frames}


def test_the_children_that_a_process_has_already_are_found(recording, puppet_path):
    with Puppet(["/bin/sh", "-c", f"{puppet_path}; true"]) as shell:
        shell.do("work 1")
        with agent("record", "-o", recording, "--pid", shell.pid):
            shell.do("work 7")
    assert calls_in(recording).count("getppid") == 7


def test_the_agent_ends_with_the_process_that_it_watches(recording, puppet):
    with agent("record", "-o", recording, "--pid", puppet.pid) as process:
        puppet.stdin.close()
        assert process.wait(60) == 0
    assert "exit_group" in calls_in(recording)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the puppet's 32-bit call is x86's")
def test_32_bit_and_unknown_calls_get_their_own_names(recording, puppet):
    with agent("record", "-o", recording, "--pid", puppet.pid):
        puppet.do("compat 20", "odd 999", "odd -1")  # 20 is getpid there, and writev here
    calls = set(calls_in(recording))
    assert calls - {"read", "write"} == {"getpid", "syscall_0x3e7", "syscall_0xfff"}


def test_a_program_is_known_by_its_path_as_it_sees_it(recording, puppet_path, tmp_path):
    (tmp_path / "root/bin").mkdir(parents=True)
    shutil.copy(puppet_path, tmp_path / "root/bin/jailed")
    with Puppet([program("chroot"), tmp_path / "root", "/bin/jailed"]) as jailed:
        jailed.do("name sshd")
        with agent("record", "-o", recording, "--pid", jailed.pid):
            jailed.do("work 1")
    assert {frame["context"] for frame in read_frames(recording)} == {"/bin/jailed"}


def test_a_cgroup_is_watched_from_its_first_call_each_time_it_is_made(
    recording, own_cgroup, puppet_path
):
    container = "0123456789abcdef" * 4
    pattern = f"/{own_cgroup.name}/docker-*.scope"
    with agent("record", "-o", recording, "--cgroup", pattern) as process:
        process.send_signal(signal.SIGSTOP)  # so only the kernel can do the matching
        for requests, path in enumerate(
            [
                f"docker-{container}.scope",
                f"docker-{container}.scope/inner",
                f"deeper/docker-{container}.scope",
                "docker-x.service",
            ]
        ):
            (own_cgroup / path).mkdir(parents=True)
            with Puppet(inside(own_cgroup / path, puppet_path)) as member:
                member.do(f"work {10**requests}")
            remove_cgroup(own_cgroup / path.partition("/")[0])
    assert calls_in(recording).count("getppid") == 111
    assert {process.container for process in processes_in(recording)} == {container}


def test_several_units_are_watched_but_not_their_namesakes(recording, own_cgroup, puppet_path):
    """A unit's namesake is one in a container or a user's own manager."""
    one, two = (f"anrad-test-{os.getpid()}-{number}.service" for number in (1, 2))
    top = own_cgroup.with_name(f"{own_cgroup.name}.slice")
    paths = [
        top / one,
        top / "inner.slice" / two,
        top / "machine.scope" / one,
        top / "late.scope" / two,
    ]
    try:
        for path in paths[0::2]:
            path.mkdir(parents=True)
        with agent(
            "record", "-o", recording, "--unit", one, "--unit", two.removesuffix(".service")
        ):
            for requests, path in enumerate(paths):
                path.mkdir(parents=True, exist_ok=True)
                with Puppet(inside(path, puppet_path)) as member:
                    member.do(f"work {10**requests}")
    finally:
        remove_cgroup(top)
    assert calls_in(recording).count("getppid") == 11
    assert {process.unit for process in processes_in(recording)} == {one, two}


def test_pids_are_those_of_the_agents_namespace(recording):
    command = [BIN / "anrad-agent", "record", "-o", recording, "--", "/bin/true"]
    subprocess.run([program("unshare"), "--pid", "--fork", "--mount-proc", *command], check=True)
    (process,) = processes_in(recording)
    assert (process.parent_pid, process.user) == (1, 0)
    assert 1 < process.pid < 10


@pytest.mark.parametrize("pattern", ["/a*/b", "/a/*b*", "/", "/a/" + "b" * 200])
def test_a_pattern_that_the_kernel_could_not_match_is_refused(pattern):
    with pytest.raises(AnradError, match="star"):
        Target.of_cgroup(pattern)


def test_a_missing_target_is_named(recording):
    assert "no such process" in refusal("anrad-agent", "record", "-o", recording, "--pid", 2**30)
    assert "no such command" in refusal("anrad-agent", "record", "-o", recording, "--", "./nothing")


def test_the_doctor_finds_that_the_probe_loads(as_root):
    assert run("anrad-agent", "doctor").stdout.startswith("ok      eBPF")


def test_a_ring_that_has_been_read_wakes_no_one_until_it_fills_again(as_root, puppet):
    with closing(KernelFeed([Target.of_pid(puppet.pid)])) as feed:
        feed.start()
        for _ in range(2):
            puppet.do("work 60000")
            assert select.select([feed], [], [], 0)[0]
            assert list(feed.read(sweep=False))
            puppet.do("work 1000")
            assert not select.select([feed], [], [], 0)[0]
