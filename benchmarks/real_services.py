"""Real services on loopback, each in a cgroup of its own, with load."""

import glob
import os
import pwd
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from anrad.feeds.calls.cgroups import unified_root

HERE = Path(__file__).resolve().parent
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PAGES = ["small.html", "large.bin", "missing", "api"]
WRK_SCRIPT = """
local pages, total = {%s}, 0
for _, page in ipairs(pages) do total = total + page[2] end
request = function()
  local pick = math.random() * total
  for _, page in ipairs(pages) do
    pick = pick - page[2]
    if pick <= 0 then
      return wrk.format("GET", "/" .. page[1], math.random() < %f and {Connection = "close"} or {})
    end
  end
end
delay = function() return %d end
"""
NGINX_CONFIG = """
daemon off; worker_processes 2; pid {folder}/nginx.pid; error_log {folder}/error.log;
env PAYLOAD_FILES; env PAYLOAD_PORT; env PAYLOAD_DROP;
events {{}}
http {{
  sendfile on; access_log {folder}/access.log;
  client_body_temp_path {folder}/t; proxy_temp_path {folder}/t; fastcgi_temp_path {folder}/t;
  uwsgi_temp_path {folder}/t; scgi_temp_path {folder}/t;
  server {{ listen 127.0.0.1:{port}; root {folder}/site; location /api {{ return 200 "{{}}"; }} }}
}}
"""
HAPROXY_CONFIG = """
defaults
  mode http
  timeout connect 1s
  timeout client 5s
  timeout server 5s
frontend front
  bind 127.0.0.1:{port}
  http-request deny if {{ path /missing }}
  default_backend back
backend back
  server origin {folder}/origin check inter 500
frontend origin
  bind {folder}/origin
  http-request return status 200 content-type text/html file {folder}/site/small.html
"""


class Service:
    """Started in a new cgroup each time, as systemd does it."""

    user = None
    stop_signal = signal.SIGTERM

    def __init__(self, folder, environment):
        self.folder, self.environment = folder, environment
        self.cgroup = f"/anrad-benchmark-{os.getpid()}"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "site").mkdir(parents=True)
        (folder / "site/small.html").write_text("hello " * 100)
        (folder / "site/large.bin").write_bytes(bytes(200_000))
        self.prepare()

    def prepare(self):
        """Write its configuration, if it has one."""

    def start(self):
        group = Path(unified_root() + self.cgroup)
        group.mkdir()
        # A shell joins the cgroup and then executes the service, as systemd's own child does.
        joiner = f'echo 0 > {group}/cgroup.procs; exec "$@"'
        switch = ["setpriv", f"--reuid={self.user}"] if self.user else []
        command = ["sh", "-c", joiner, "sh", *switch, *map(str, self.command())]
        self.process = subprocess.Popen(command, env=self.environment, cwd=self.folder, **QUIET)
        for _ in range(200):
            time.sleep(0.1)
            if self.is_ready():
                return
        raise RuntimeError(f"{self.name} did not start")

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()
        time.sleep(0.2)
        os.rmdir(unified_root() + self.cgroup)

    def restart(self):
        self.stop()
        self.start()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def rotate_log(self):
        (self.folder / "access.log").rename(self.folder / "access.log.1")
        self.process.send_signal(signal.SIGUSR1)


class WebService(Service):
    def is_ready(self):
        try:
            self.request("small.html").recv(100)
        except OSError:
            return False
        return True

    def request(self, page):
        channel = socket.create_connection(("127.0.0.1", self.port))
        channel.sendall(f"GET /{page} HTTP/1.0\r\n\r\n".encode())
        return channel

    def exploit(self, letter):
        return self.request(f"small.html?EXPLOIT:{letter}")

    def load(self, seconds, clients, mix, pause_ms):
        pages = ", ".join(
            f'{{"{page}", {weight}}}' for page, weight in zip(PAGES, mix, strict=True)
        )
        script = self.folder / "load.lua"
        script.write_text(WRK_SCRIPT % (pages, mix[0] / sum(mix) / 4, pause_ms))
        address = f"http://127.0.0.1:{self.port}"
        command = ["wrk", "-t1", f"-c{clients}", f"-d{seconds}", "-s", script, address]
        subprocess.run(command, check=True, **QUIET)


class Nginx(WebService):
    name = "nginx"
    stop_signal = signal.SIGQUIT

    def prepare(self):
        config = NGINX_CONFIG.format(folder=self.folder, port=self.port)
        (self.folder / "nginx.conf").write_text(config)

    def command(self):
        return [
            "/usr/sbin/nginx",
            "-e",
            self.folder / "error.log",
            "-c",
            self.folder / "nginx.conf",
        ]


class ThreadPool(WebService):
    name = "python"
    threading = "pool"

    def prepare(self):
        (self.folder / "settings.json").write_text('{"greeting": "hello"}')

    def command(self):
        script = HERE / "threaded_service.py"
        return [sys.executable, "-I", "-S", script, self.folder, self.port, self.threading]


class ThreadPerRequest(ThreadPool):
    name = "python-threads"
    threading = "thread-per-request"


class Node(WebService):
    name = "node"

    def command(self):
        return ["node", HERE / "node_service.js", self.folder, self.port]


class Java(WebService):
    name = "java"

    def command(self):
        return ["java", "-Xmx128m", HERE / "FileServer.java", self.folder, self.port]


class Haproxy(WebService):
    name = "haproxy"

    def prepare(self):
        config = HAPROXY_CONFIG.format(folder=self.folder, port=self.port)
        (self.folder / "haproxy.cfg").write_text(config)

    def command(self):
        return ["/usr/sbin/haproxy", "-db", "-f", self.folder / "haproxy.cfg"]


class Redis(Service):
    name = "redis"

    def command(self):
        options = "--bind", "127.0.0.1", "--port", self.port, "--save", "5 1", "--appendonly", "yes"
        return ["redis-server", *options]

    def is_ready(self):
        return not subprocess.run(["redis-cli", "-p", str(self.port), "ping"], **QUIET).returncode

    def load(self, seconds, clients, _mix, _pause_ms):
        options = ["-p", str(self.port), f"-c {clients} -n 3000 -r 9999 -t set,get,lpush,lpop"]
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            subprocess.run(["redis-benchmark", *" ".join(options).split()], check=True, **QUIET)
            time.sleep(2 / clients)


class ShellJob(Service):
    """A shell that starts a job for each line that it reads, as cron does on each minute."""

    name = "shell-job"

    def prepare(self):
        os.mkfifo(self.folder / "orders")

    def command(self):
        return ["bash", "-c", f"while read -r _; do sh {HERE}/job.sh & done <>orders"]

    def is_ready(self):
        return True

    def load(self, seconds, clients, _mix, _pause_ms):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            (self.folder / "orders").write_text("\n")
            time.sleep(1 / clients)
        time.sleep(0.5)


class Postgres(Service):
    name = "postgres"
    user = "postgres"
    stop_signal = signal.SIGINT

    def tool(self, name):
        return max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"))

    def client(self, name, *arguments):
        return [
            self.tool(name),
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-U",
            "postgres",
            *arguments,
        ]

    def prepare(self):
        os.chown(self.folder, pwd.getpwnam(self.user).pw_uid, -1)
        initialise = [self.tool("initdb"), "-A", "trust", "-D", self.folder / "data"]
        subprocess.run(initialise, user=self.user, cwd=self.folder, check=True, **QUIET)
        self.start()
        subprocess.run(self.client("pgbench", "-i", "-s", "2", "postgres"), check=True, **QUIET)
        self.stop()

    def command(self):
        settings = [
            "listen_addresses=127.0.0.1",
            f"port={self.port}",
            f"unix_socket_directories={self.folder}",
            "logging_collector=on",
            # A day's housekeeping in minutes, so that training and testing both meet it.
            "checkpoint_timeout=30s",
            "autovacuum_naptime=10s",
        ]
        return [self.tool("postgres"), "-D", self.folder / "data", *(f"--{s}" for s in settings)]

    def is_ready(self):
        return not subprocess.run(self.client("pg_isready"), **QUIET).returncode

    def rotate_log(self):
        rotate = self.client("psql", "-c", "select pg_rotate_logfile()")
        subprocess.run(rotate, check=True, **QUIET)

    def exploit(self, letter):
        return subprocess.Popen(self.client("psql", "-c", f"select 'EXPLOIT:{letter}'"), **QUIET)

    def load(self, seconds, clients, mix, pause_ms):
        scripts = zip(("select-only", "simple-update", "tpcb-like"), mix, strict=False)
        options = [f"--builtin={name}@{weight}" for name, weight in scripts]
        options += [f"--rate={clients * 1000 // pause_ms}"] if pause_ms else []
        command = self.client("pgbench", "-n", f"-c{clients}", f"-T{seconds}", *options, "postgres")
        subprocess.run(command, check=True, **QUIET)


SERVICES = {
    service.name: service
    for service in (
        Nginx,
        Postgres,
        ThreadPool,
        ThreadPerRequest,
        Node,
        ShellJob,
        Java,
        Redis,
        Haproxy,
    )
}
