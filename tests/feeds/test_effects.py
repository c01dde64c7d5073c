"""What calls touch, as the probe in the real kernel and as real strace tell it."""

import os
import signal
import socket
import subprocess

import pytest
from system_calls import syscalls

from anrad.feeds.calls import kernel_probe, kernel_records
from anrad.feeds.calls.effect_filter import EffectFilter
from anrad.feeds.calls.effect_rules import Touch
from anrad.feeds.calls.kernel_feed import KernelFeed
from anrad.feeds.calls.strace import StraceLog, new_tokeniser
from anrad.feeds.live.targets import Target
from anrad.feeds.source import Block
from anrad.feeds.stored import StoredFeed
from anrad.feeds.streams import StreamTable
from anrad.model_format.model import Reading
from support.commands import program, run
from support.data import read_frames
from support.effects import build_uring, effects_in, python
from support.live import Puppet, agent, free_port

START = "with suppress(OSError): os.rmdir('/nowhere/start')\n"


@pytest.fixture(params=["probe", "strace -y", "strace -yy", "strace"])
def tracer(request):
    return request.param


@pytest.fixture
def deeds(as_root, tmp_path, tmp_path_factory):
    """Give in words what some code did, with its folder called ~."""

    def trace(code, tracer="probe", before=()):
        log, command = tmp_path_factory.mktemp("log") / "log", [*before, *python(START + code)]
        if tracer == "probe":
            run("anrad-agent", "record", "-o", log, "--", *command, cwd=tmp_path)
        else:
            strace = [program("strace"), *tracer.split()[1:], "-f", "-o", log]
            subprocess.run([*strace, *command], check=True, cwd="/")
        words = [effect.words().replace(str(tmp_path), "~") for effect in effects_in(log)]
        return words[max(n for n, text in enumerate(words) if "/nowhere/start" in text) + 1 :]

    return trace


def test_files_are_told_alike_by_the_probe_and_by_strace(deeds, tracer, tmp_path):
    code = f"""
os.chdir({str(tmp_path)!r})
os.mkdir("site"); os.chmod("site", 0o755)
open("site/a b,\\"é\\n", "w").close()
open("site/../new", "x").close()
open("./new").close()
folder = os.open("site", os.O_DIRECTORY)
os.rename("new", "tool", dst_dir_fd=folder)
os.chmod("tool", 0o700, dir_fd=folder)
os.fchmod(os.open("site/script", os.O_CREAT | os.O_WRONLY, 0o755), 0o600)
os.link("site/tool", "hard"); os.symlink("../hard", "site/soft")
os.unlink("soft", dir_fd=folder)
os.truncate("hard", 0)
os.mkdir("empty"); os.rmdir("site/../empty", dir_fd=os.open(".", os.O_PATH))
with suppress(OSError): open("missing")
with suppress(OSError): os.execv("hard.exe", ["x"])
os.seteuid(65534)
with suppress(OSError): open("{tmp_path}/hard")
"""
    assert deeds(code, tracer) == [
        "created ~/site/",
        "changed the mode or owner of ~/site/",
        'wrote ~/site/a b,"é\n',
        "created ~/new",
        "read ~/new",
        "read ~/site/",
        "renamed ~/new to ~/site/tool",
        "made runnable ~/site/tool",
        "wrote ~/site/script",
        "made runnable ~/site/script",
        "changed the mode or owner of ~/site/script",
        "linked ~/hard to ~/site/tool",
        "linked ~/site/soft to ~/hard",
        "deleted ~/site/soft",
        "wrote ~/hard",
        "created ~/empty/",
        "deleted ~/empty/",
        "tried to read ~/missing (no such file or directory)",
        "tried to run ~/hard.exe (no such file or directory)",
        "became user 65534",
        "tried to read ~/hard (permission denied)",
    ]


def test_addresses_are_told_alike_by_the_probe_and_by_strace(deeds, tracer, tmp_path):
    port, closed = free_port(), free_port()
    code = f"""
S, U = socket.socket, socket.AF_UNIX
def serve(family, address):
    server = S(family); server.bind(address); server.listen()
    S(family).connect(address)
serve(socket.AF_INET, ("127.0.0.1", {port}))
serve(socket.AF_INET6, ("::1", {port}))
serve(U, "{tmp_path}/socket")
serve(U, "\\0anrad-{port}")
passing = S(); passing.bind(("127.0.0.1", 0)); passing.listen()
unheard = S(); unheard.bind(("127.0.0.2", {closed}))
S().connect_ex(("127.0.0.2", {closed}))
answerer = S(type=socket.SOCK_DGRAM); answerer.bind(("127.0.0.3", {port}))
S(type=socket.SOCK_DGRAM).sendto(b"a", ("127.0.0.3", {port}))
answerer.sendto(b"b", answerer.recvfrom(1)[1])
other = S(type=socket.SOCK_DGRAM); other.bind(("127.0.0.4", {port}))
S(socket.AF_INET6, socket.SOCK_DGRAM).sendmsg([b"c"], [], 0, ("::ffff:127.0.0.4", {port}))
"""
    names = f"127.0.0.1:{port}", f"[::1]:{port}", "~/socket", f"@anrad-{port}"
    assert deeds(code, tracer) == [
        *(f"{verb} {name}" for name in names for verb in ("listened on", "connected to")),
        "listened on 127.0.0.1:0",
        f"listened on 127.0.0.2:{closed}",
        f"tried to connect to 127.0.0.2:{closed} (connection refused)",
        f"listened on 127.0.0.3:{port}",
        f"sent to 127.0.0.3:{port}",
        f"listened on 127.0.0.4:{port}",
        f"sent to 127.0.0.4:{port}",
    ]


@pytest.mark.parametrize("tracer", ["probe", "strace -y"])
def test_rights_and_the_kernels_doors_are_effects(deeds, tracer, tmp_path):
    code = f"""
libc = ctypes.CDLL(None)
libc.unshare(0x20000 | 0x4000000)
libc.mount(None, b"/", None, 0x44000, None)
libc.mount(b"none", b"{tmp_path}", b"tmpfs", 0, None); libc.umount(b"{tmp_path}")
libc.ptrace(0x4206, os.getpid(), 0, 0)
os.chroot("{tmp_path}"); os.setgid(7); os.setuid(7)
with suppress(OSError): os.setuid(0)
libc.syscall({syscalls()["bpf"]}, 5, 0, 0); libc.syscall({syscalls()["init_module"]}, 0, 0, b"")
"""
    found = [words.partition(" (")[0] for words in deeds(code, tracer)]
    assert found.pop(4).startswith("tried to attach to process ")
    assert found == [
        "entered a new mount and uts namespace",
        "mounted /",
        "mounted ~",
        "unmounted ~",
        "changed its root to ~/",
        "joined group 7",
        "became user 7",
        "tried to become user root",
        "tried to load a BPF program",
        "tried to load a kernel module from memory",
    ]


def test_a_file_is_what_the_kernel_resolved_across_links_mounts_and_roots(deeds, tmp_path):
    for folder in "real", "mounted", "jail/etc":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").touch()
    (tmp_path / "link").symlink_to("jail/etc")
    code = """
open("link/../../real/file")
ctypes.CDLL(None).mount(b"real", b"mounted", None, 0x1000, None)
open("mounted/file")
os.chdir("/proc"); open("./version")
open(f"/proc/self/fd/{os.pipe()[1]}", "w")
os.chroot(ROOT); os.chdir("/"); open("../../etc/file")
""".replace("ROOT", repr(str(tmp_path / "jail")))
    assert deeds(code, before=[program("unshare"), "-m"]) == [
        "read ~/real/file",
        "mounted ~/mounted",
        "read ~/mounted/file",
        "read /proc/version",
        "changed its root to ~/jail/",
        "read /etc/file",
    ]


def test_a_repeat_is_not_mistaken_when_folders_are_renamed_and_made_anew(deeds):
    code = """
os.mkdir("0")
for n in range(50):
    open(f"{n}/file", "w").close()
    if n % 2: os.rename(str(n), str(n + 1))
    else: os.unlink(f"{n}/file"); os.rmdir(str(n)); os.mkdir(str(n + 1))
"""
    written = [words for words in deeds(code) if words.startswith("wrote")]
    assert written == [f"wrote ~/{n}/file" for n in range(50)]


def test_a_long_path_is_whole(as_root, tmp_path):
    path = "/".join(["f" * 200] * 15)
    code = f"os.makedirs({path!r}); open({path!r} + '/x', 'w')"
    run("anrad-agent", "record", "-o", "log", "--", *python(code), cwd=tmp_path)
    assert effects_in(tmp_path / "log")[-1].object == f"{tmp_path}/{path}/x"


@pytest.mark.parametrize("has_casts", kernel_probe.CASTS)
def test_common_repeats_stay_in_the_kernel(as_root, tmp_path, monkeypatch, has_casts):
    monkeypatch.setattr(kernel_probe, "CASTS", [has_casts])
    (tmp_path / "page").touch()
    events, read = [], kernel_records.Event.at
    monkeypatch.setattr(kernel_records.Event, "at", lambda *at: events.append(at[1]) or read(*at))
    code = f"""
print("done", flush=True); os.read(0, 1)
for _ in range(5000):
    os.close(os.open("{tmp_path}/page", os.O_RDONLY))
    with suppress(OSError): os.open("{tmp_path}/missing", os.O_RDONLY)
"""
    with Puppet(python(code)) as process:
        process.stdout.readline()
        feed = KernelFeed([Target.of_pid(process.pid)])
        feed.start()
        process.communicate(b"x")
    batches = list(feed.finish())
    feed.close()
    assert sum(len(batch.stream) for batch in batches) > 15_000
    assert len([effect for batch in batches for effect in batch.effects]) == 2
    assert len(events) == 3  # with the process's own


def test_effects_and_launches_outlast_a_flood_of_calls(as_root, tmp_path):
    code = f"""
print("done", flush=True); os.read(0, 1)
for _ in range(2_000_000): os.getppid()
open("{tmp_path}/dropped", "w")
os.spawnl(os.P_WAIT, "/bin/true", "true")
"""
    with Puppet(python(code)) as process:
        process.stdout.readline()
        with agent("record", "-o", tmp_path / "log", "--pid", process.pid) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            process.communicate(b"x")
    assert " lost" in recorder.said
    words = [effect.words() for effect in effects_in(tmp_path / "log")]
    words = [said for said in words if "/proc/" not in said]  # Python counts its threads to fork
    assert words[:2] == [f"wrote {tmp_path}/dropped", "ran /bin/true"]


def test_the_operations_of_io_uring_are_calls_and_effects(as_root, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("file")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        run(
            "anrad-agent",
            "record",
            "-o",
            tmp_path / "log",
            "--",
            build_uring(tmp_path),
            tmp_path,
            port,
        )
    words = [effect.words().replace(str(tmp_path), "~") for effect in effects_in(tmp_path / "log")]
    assert words[words.index("read ~/file") :] == [
        "read ~/file",
        "tried to read ~/missing (no such file or directory)",
        "wrote ~/made",
        "wrote ~/direct",
        "renamed ~/made to ~/moved",
        "deleted ~/moved",
        f"connected to 127.0.0.1:{port}",
    ]
    frames = read_frames(tmp_path / "log")
    calls = [frame["call"] for frame in frames]
    assert calls[calls.index("io_uring_setup") :].count("read") == 10
    assert len({frame["owner"] for frame in frames}) == 1


@pytest.mark.parametrize("tracer", ["probe", "strace"])
def test_a_process_has_its_name_its_masked_arguments_and_its_ancestors(as_root, tmp_path, tracer):
    (tmp_path / "a-link-with-a-long-name").symlink_to("/bin/true")
    code = """
if not os.fork():
    os.execve("./a-link-with-a-long-name", ["x", "--password=hunter2", "a b"], {"A": "swordfish"})
os.wait()
"""
    (tmp_path / "script").write_text(python(code)[-1])
    log, command = tmp_path / "log", [*python("")[:-2], "script"]
    if tracer == "probe":
        run("anrad-agent", "record", "-o", log, "--", *command, cwd=tmp_path)
    else:
        subprocess.run(
            [program("strace"), "-v", "-f", "-o", log, *command], check=True, cwd=tmp_path
        )
    batches = list(StoredFeed([str(log)], Reading(), print))
    first, *_, last = (sighting.process for batch in batches for sighting in batch.sightings)
    assert (last.name, last.arguments) == (
        "a-link-with-a-long-name",
        ("x", "--password=***", "a b"),
    )
    assert last.ancestors[0] == (first.pid, os.path.basename(command[0]))
    told = repr([(batch.sightings, batch.effects) for batch in batches])
    assert "hunter2" not in told
    assert "swordfish" not in told


def test_an_interrupted_call_of_strace_gets_its_result_wherever_the_log_is_cut():
    lines = [
        b'7 openat(AT_FDCWD, "/srv/link", O_RDONLY <unfinished ...>\n',
        b'8 openat(AT_FDCWD, "/srv/gone", O_RDONLY <unfinished ...>\n',
        b"7 <... openat resumed>) = 3</srv/real>\n",
        b"8 <... openat resumed>) = -1 ENOENT (No such file or directory)\n",
        b"7 close(3) = 0\n8 getpid() = 8\n",
    ]
    for cut in range(1, len(lines)):
        log, found = StraceLog(StreamTable(), new_tokeniser(), "log", "log"), set()
        for text in lines[:cut], lines[cut:]:
            batch = log.batch(Block("log", b"".join(text), 0))
            found |= {(batch.owner[e.frame], e.object, e.error) for e in batch.effects or ()}
        assert found == {(7, "/srv/real", 0), (8, "/srv/gone", 2)}


def test_input_with_no_arguments_has_no_effects(tmp_path):
    (tmp_path / "log").write_text("7 openat(0xffffff9c, 0x7f31, 0, 0) = 0x3\n7 close(0x3) = 0\n")
    batches = StoredFeed([str(tmp_path / "log")], Reading(), print)
    assert {batch.effects for batch in batches} == {None}


def test_the_pace_is_the_distinct_files_of_the_last_second_less_those_just_made():
    passing, paces = EffectFilter(), []
    for tick in range(64):
        found = [
            Touch("run", "/bin/gzip"),
            Touch("read", "/srv/hot"),
            Touch("read", f"/srv/{tick}"),
        ]
        found += [Touch("create", f"/tmp/{tick}"), Touch("read", f"/tmp/{tick}")]
        effects = passing.passed(found, "web", tick / 8, 0, 0)
        assert len(effects) == 4 + (tick % 8 == 0)
        paces.append(max(effect.pace for effect in effects))
    assert paces[7:] == [9] * 57
