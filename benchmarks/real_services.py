"""nginx, PostgreSQL and a Python service on loopback, each in a cgroup of its own, with load."""

import glob
import os
import pwd
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from anrad.feeds.cgroups import unified_root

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


class Threaded(WebService):
    name = "python"

    def prepare(self):
        (self.folder / "settings.json").write_text('{"greeting": "hello"}')

    def command(self):
        return [sys.executable, "-I", "-S", HERE / "threaded_service.py", self.folder, self.port]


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


SERVICES = {service.name: service for service in (Nginx, Postgres, Threaded)}
