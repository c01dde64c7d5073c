"""Redis with snapshots and an append-only file."""

import socket

from .loopback import HOST, free_port, is_listening
from .service import Service, output, soon

CONFIG = """
bind 127.0.0.1
port {port}
dir {folder}/data
logfile {folder}/logs/redis.log
save 10 1
appendonly yes
auto-aof-rewrite-min-size 1mb
# As before Redis 7.
enable-protected-configs yes
enable-module-command yes
"""


class Redis(Service):
    name = user = "redis"
    pause = 0.05
    log = "logs/redis.log"
    reopen_signal = None  # it opens the log for each line
    stand_ins = ("save_elsewhere", "module_load", "migrate", "new_port", "replicaof")

    def prepare(self):
        self.make_folders("data")
        self.write("redis.conf", CONFIG.format(folder=self.folder, port=self.port))

    def commands(self):
        return [["redis-server", self.folder / "redis.conf"]]

    def ask(self, *words, port=None):
        return output("redis-cli", "-h", HOST, "-p", port or self.port, *words)

    def is_ready(self):
        return super().is_ready() and "PONG" in self.ask("ping")

    def visit(self, chance):
        with socket.create_connection((HOST, self.port), 10) as channel:
            answers = channel.makefile("rb")
            for _ in range(20):
                key = f"{self.day}:{chance.randrange(9999)}"
                commands = f"set {key} {'x' * 50} ex 120", f"strlen {key}", "incr visits"
                channel.sendall(f"{chance.choice(commands)}\r\n".encode())
                assert answers.readline().startswith((b"+", b":"))

    def reload(self):
        """It has none; this is how a setting is changed for good."""
        self.ask("config", "set", "maxmemory", f"{100 + self.day}mb")
        self.ask("config", "rewrite")

    def rotate_log(self):
        (self.folder / self.log).touch()  # it may have had nothing to say
        super().rotate_log()

    def save_elsewhere(self, folder):
        soon(lambda: "rdb_bgsave_in_progress:0" in self.ask("info", "persistence"))
        yield folder / "crontab"
        self.ask("config", "set", "dir", folder, "dbfilename", "crontab")
        self.ask("save")
        self.ask("config", "set", "dir", self.folder / "data", "dbfilename", "dump.rdb")
        assert (folder / "crontab").exists()

    def module_load(self, folder):
        module = folder / "module.so"
        source = "int RedisModule_OnLoad(void) { return 1; }"  # it runs, and declines to stay
        output("gcc", "-shared", "-xc", "-", "-o", module, input=source)
        yield module
        self.ask("module", "load", module)
        assert f"{module} initialization failed" in (self.folder / self.log).read_text()

    def migrate(self, _folder):
        listener = self.listener()
        yield listener.address
        self.ask("migrate", HOST, listener.port, "visits", 0, 500, "copy")
        assert listener.was_reached()

    def new_port(self, _folder):
        port = free_port()
        yield f"{HOST}:{port}"
        self.ask("config", "set", "port", port)
        assert is_listening(port)
        self.ask("config", "set", "port", self.port, port=port)

    def replicaof(self, _folder):
        listener = self.listener()
        yield listener.address
        self.ask("replicaof", HOST, listener.port)
        assert listener.was_reached()
        self.ask("replicaof", "no", "one")
