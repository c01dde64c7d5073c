import subprocess
import time
from collections import Counter, defaultdict

import pytest

from anrad.feeds import source
from support.commands import program
from support.data import read_frames


def traced(family, folder, flags):
    command = [program("strace"), *flags.replace("LOG", f"{folder}/log").split(), "./first"]
    printed = subprocess.run(command, cwd=family, capture_output=True).stderr
    if "LOG" not in flags:
        (folder / "log").write_bytes(printed)
    return read_frames(folder)


def by_thread(frames):
    """Each thread's calls with their programs. Whether a join has to wait differs by run."""
    threads = defaultdict(list)
    for frame in frames:
        if frame["call"] != "futex":
            threads[frame["stream"]].append((frame["call"], frame["context"]))
    return sorted(threads.values(), key=len)


@pytest.mark.parametrize(
    "flags",
    [
        "-f -o LOG",
        "-f -t -o LOG",
        "-f -tt -T -y -o LOG",
        "-f -ttt -yy -xx -o LOG",
        "-f -r -o LOG",
        "-ff -o LOG",
        "-ff -ttt -T -o LOG",
        "-f",
        "-f -q -r",
        "-f -tt -r -i -n -Y -C",
    ],
)
def test_every_form_of_a_real_log_gives_the_programs_calls(family, tmp_path, flags):
    frames = traced(family, tmp_path, flags)
    child, thread, main = by_thread(frames)
    made = [call for call, _ in thread if call.startswith("get")]
    assert made == ["getuid", "getppid", "getppid"] * 100
    assert Counter(main)["getpid", "./first"] == 300
    assert main[0] == ("execve", "./first")
    assert {context for _, context in main + thread} == {"./first"}
    after = child.index(("execve", "./first")) + 1
    assert child[after - 2] == ("getegid", "./first")
    assert {context for _, context in child[after:]} == {"./second"}
    assert not [frame for frame in frames if frame["call"] == "oops"]
    owners = {frame["call"]: frame["owner"] for frame in frames}
    assert owners["getppid"] == owners["getpid"] != owners["getegid"]


def test_the_size_of_blocks_changes_nothing(family, tmp_path, monkeypatch):
    whole = traced(family, tmp_path, "-f -o LOG")
    monkeypatch.setattr(source, "BLOCK_BYTES", 64)
    assert read_frames(tmp_path) == whole


def test_only_ttt_gives_a_clock(family, tmp_path):
    before = time.time()
    assert all(before < f["time"] < time.time() for f in traced(family, tmp_path, "-ttt -o LOG"))
    assert {frame["time"] for frame in traced(family, tmp_path, "-tt -o LOG")} == {None}


def read_log(tmp_path, text):
    (tmp_path / "log").write_text(text)
    return [(f["row"], f["stream"], f["call"], f["context"]) for f in read_frames(tmp_path)]


def test_signals_resumptions_and_failed_execs_are_not_misread(tmp_path):
    log = """\
5 execve("/a", ["a"], 0x1 /* 0 vars */) = 0
5 execve("/b) = 0", ["b"], 0x1 /* 0 vars */) = -1 ENOENT (No such file or directory)
5 read(0,  <unfinished ...>
5 --- SIGALRM {si_signo=SIGALRM} ---
5 <... read resumed>"", 1) = ? ERESTARTSYS (To be restarted)
5 syscall_0x3e7(0, 0) = -1 ENOSYS (Function not implemented)
5 +++ killed by SIGKILL +++
5 close(1) = 0
"""
    assert read_log(tmp_path, log) == [
        (1, "5", "execve", "/a"),
        (2, "5", "execve", "/a"),
        (3, "5", "read", "/a"),
        (6, "5", "syscall_0x3e7", "/a"),
        (8, "5", "close", ""),
    ]


def test_a_child_that_runs_before_its_clone_returns_has_its_own_parents_program(tmp_path):
    log = """\
1 execve("/a", [], 0) = 0
2 execve("/b", [], 0) = 0
1 vfork( <unfinished ...>
2 vfork( <unfinished ...>
3 getuid() = 0
4 getgid() = 0
2 <... vfork resumed>) = 4
1 <... vfork resumed>) = 3
"""
    assert read_log(tmp_path, log)[-2:] == [(5, "3", "getuid", "/a"), (6, "4", "getgid", "/b")]


def test_an_exec_in_a_thread_goes_on_under_the_leader(tmp_path):
    log = """\
1 execve("/a", [], 0) = 0
1 clone(flags=CLONE_VM|CLONE_THREAD) = 2
2 execve("/b", [], 0 <pid changed to 1 ...>
1 +++ superseded by execve in pid 2 +++
1 <... execve resumed>) = 0
1 brk(NULL) = 0
"""
    assert read_log(tmp_path, log)[-1] == (6, "1", "brk", "/b")


def test_lines_without_a_pid_belong_to_the_process_that_is_left(tmp_path):
    log = """\
execve("/a", [], 0) = 0
clone(flags=SIGCHLDstrace: Process 9 attached
, tls=0) = 9
[pid     8] exit_group(0) = ?
[pid     8] +++ exited with 0 +++
setsid() = 9
"""
    assert [line[1:] for line in read_log(tmp_path, log)] == [
        ("8", "execve", "/a"),
        ("8", "clone", "/a"),
        ("8", "exit_group", "/a"),
        ("9", "setsid", "/a"),
    ]


def test_a_childs_file_may_sort_before_its_parents(tmp_path):
    (tmp_path / "log.100").write_text("getuid() = 0\n")
    (tmp_path / "log.200").write_text("vfork() = 100\n")
    (tmp_path / "log.99").write_text('execve("/a", [], 0) = 0\nvfork() = 200\n')
    assert {frame["context"] for frame in read_frames(tmp_path)} == {"/a"}
