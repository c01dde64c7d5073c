"""What the services share: a folder, a cgroup, and the chores of an ordinary day."""

import os
import pwd
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path

from anrad.feeds.calls.cgroups import unified_root

from .loopback import Listener, free_port, is_listening

HERE = Path(__file__).resolve().parent
SECRET = "the benchmark's secret"
DOCUMENTS = 500


def output(*command, check=True, **options):
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=60, **options
    )
    if check and done.returncode:
        raise subprocess.SubprocessError(f"{command[0]} failed: {done.stderr or done.stdout}")
    return done.stdout


def soon(condition, seconds=5):
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.02)
    return True


def resolved(program):
    return os.path.realpath(shutil.which(program))


def secret_in(folder):
    (folder / "notes.txt").write_text(SECRET)
    return folder / "notes.txt"


def remove_old_files(folder):
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # the service may have moved it
            if path.is_file() and path.stat().st_mtime < time.time() - 120:
                path.unlink()


class Service:
    """A subclass gives `prepare`, `commands`, one client's `visit`, and its stand-ins.

    A stand-in is a generator, given a folder of its own. It sets the scene, yields the text that
    its alert must name, then acts, and asserts that it did.
    """

    user = "nobody"  # who owns its files
    drops_privileges = False  # it starts as root
    pause = 0.02  # a client's mean, in seconds
    log = "logs/access.log"
    stop_signal, reload_signal, reopen_signal = signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1
    stand_ins = ()

    def __init__(self, scratch):
        self.scratch, self.folder = scratch, scratch / self.name
        self.cgroup = f"/anrad-benchmark-{os.getpid()}"
        self.account, self.port, self.day = pwd.getpwnam(self.user), free_port(), 0
        self.environment = {"PATH": "/usr/sbin:/usr/bin:" + os.environ["PATH"]}
        self.processes, self.resources = [], ExitStack()

    @contextmanager
    def running(self):
        with self.resources:
            self.resources.callback(self.stop)
            self.make_folders("", "logs")
            self.prepare()
            self.start()
            yield self

    def listener(self):
        return self.resources.enter_context(Listener())

    def owned(self, path):
        os.chown(path, self.account.pw_uid, self.account.pw_gid)
        return path

    def make_folders(self, *names):
        for name in names:
            (self.folder / name).mkdir(exist_ok=True)
            self.owned(self.folder / name)

    def write(self, name, text):
        """Replace a file at once, since the service may be reading it."""
        draft = self.scratch / "draft"
        draft.write_text(text)
        return self.owned(draft).replace(self.folder / name)

    def install(self, name):
        """Copy a script, since the service's user may not be able to read the checkout."""
        return self.write(name, (HERE / name).read_text())

    def make_documents(self, count=DOCUMENTS):
        self.make_folders("documents")
        for number in range(count):
            self.write(f"documents/report-{number}.txt", "a document\n" * 20)

    def aside(self, stand_in):
        folder = self.scratch / stand_in.replace("_", "-")
        folder.mkdir(exist_ok=True)
        return self.owned(folder)

    def start(self):
        """Start it in a new cgroup each time, as systemd does."""
        group = Path(unified_root() + self.cgroup)
        group.mkdir()
        prefix = ["sh", "-c", f'echo 0 > {group}/cgroup.procs; exec "$@"', "sh"]
        if not self.drops_privileges:
            prefix += ["setpriv", f"--reuid={self.user}", f"--regid={self.account.pw_gid}"]
            prefix += ["--clear-groups"]
        console = self.folder / "logs/console.log"
        with console.open("a") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            options |= {"env": self.environment, "cwd": self.folder}
            self.processes = [
                subprocess.Popen([*prefix, *map(str, command)], **options)
                for command in self.commands()
            ]
        if not soon(self.is_ready, 30):
            raise RuntimeError(f"{self.name} did not start: {console.read_text()[-2000:]}")

    def is_ready(self):
        return is_listening(self.port)

    def stop(self):
        group = Path(unified_root() + self.cgroup)
        if not group.exists():
            return
        self.send(self.stop_signal)
        soon(lambda: all(process.poll() is not None for process in self.processes), 20)
        (group / "cgroup.kill").write_text("1")
        soon(lambda: "populated 0" in (group / "cgroup.events").read_text())
        group.rmdir()

    def send(self, number):
        for process in self.processes if number else ():
            process.send_signal(number)

    def restart(self):
        self.stop()
        self.start()

    def reload(self):
        self.send(self.reload_signal)

    def rotate_log(self):
        (self.folder / self.log).replace(self.folder / f"{self.log}.1")
        self.reopen_log()

    def reopen_log(self):
        self.send(self.reopen_signal)

    def today(self):
        return date.today() + timedelta(self.day)

    def next_day(self):
        self.deploy(self.day + 1)
        self.day += 1  # only now may clients ask for what is new

    def deploy(self, day):
        """Bring the day's new ordinary files, and clear away old ones."""
