"""HAProxy, as a master and a worker, in front of the benchmark's own back end."""

import signal
import socket

from .loopback import HOST, free_port, is_listening
from .service import SECRET, resolved, secret_in, soon
from .web import WebServer

CONFIG = """
global
  maxconn 500
  log stdout format raw local0
  stats socket {folder}/admin.sock level admin
resolvers default
  nameserver none {back_end}
defaults
  mode http
  log global
  option httplog
  timeout connect 1s
  timeout client 5s
  timeout server 5s
backend back
  server origin {back_end} check inter 500
frontend front
  bind 127.0.0.1:{port}
  default_backend back
  http-request deny if {{ path /missing }}
"""


def returning(page, file):
    return f"  http-request return content-type text/html file {file} if {{ path /{page} }}\n"


class Haproxy(WebServer):
    name = user = "haproxy"
    reload_signal = signal.SIGUSR2
    stand_ins = ("redirected_server", "served_secret", "new_listener", "spawned_program")

    def prepare(self):
        self.make_site()
        self.configure()

    def configure(self, lines=""):
        text = CONFIG.format(folder=self.folder, port=self.port, back_end=self.back_end.address)
        text += returning("index.html", self.folder / "site/index.html")
        self.write("haproxy.cfg", text + lines)

    def commands(self):
        return [["/usr/sbin/haproxy", "-W", "-db", "-f", self.folder / "haproxy.cfg"]]

    def visit(self, chance):
        self.get(self.any_page(chance))

    def rotate_log(self):
        (self.folder / "logs/console.log").write_text("")  # it cannot reopen its output

    def deploy(self, day):
        super().deploy(day)
        page = f"offer-{day}.html"
        self.configure(returning(page, self.folder / "site" / page))

    def reconfigure(self, lines):
        self.configure(lines)
        self.reload()

    def point_at(self, port):
        with socket.socket(socket.AF_UNIX) as admin:
            admin.connect(str(self.folder / "admin.sock"))
            admin.sendall(f"set server back/origin addr {HOST} port {port}\n".encode())
            admin.recv(4096)

    def redirected_server(self, _folder):
        listener = self.listener()
        yield listener.address
        self.point_at(listener.port)
        self.get("api")
        assert listener.was_reached()
        self.point_at(self.back_end.port)

    def served_secret(self, folder):
        yield (secret := secret_in(folder))
        self.reconfigure(returning("leak", secret))
        assert soon(lambda: SECRET in self.get("leak"))

    def new_listener(self, _folder):
        port = free_port()
        yield f"{HOST}:{port}"
        self.reconfigure(f"  bind {HOST}:{port}\n")
        assert soon(lambda: is_listening(port))

    def spawned_program(self, folder):
        yield resolved("touch")
        self.reconfigure(f"program extra\n  command touch {folder}/ran\n")
        assert soon((folder / "ran").exists)
