"""The Mosquitto broker, with persistence. It has no runtime API, so stand-ins reconfigure it."""

import signal
import time

from .loopback import HOST, free_port, is_listening
from .service import Service, output, soon

CONFIG = """
listener {port} 127.0.0.1
allow_anonymous true
persistence true
persistence_location {data}/
autosave_interval 10
log_dest file {log}
{lines}
"""


class Mosquitto(Service):
    name = user = "mosquitto"
    pause = 0.1
    log = "logs/mosquitto.log"
    reopen_signal = Service.reload_signal
    stand_ins = ("foreign_passwords", "log_elsewhere", "save_elsewhere", "new_listener", "bridge")

    def prepare(self):
        self.make_folders("data")
        self.configure()

    def configure(self, lines="", **paths):
        paths = {"data": self.folder / "data", "log": self.folder / self.log} | paths
        self.write("mosquitto.conf", CONFIG.format(port=self.port, lines=lines, **paths))

    def commands(self):
        return [["mosquitto", "-c", self.folder / "mosquitto.conf"]]

    def client(self, program, *options, check=True):
        return output(program, "-h", HOST, "-p", self.port, "-q", 1, *options, check=check)

    def visit(self, chance):
        topic = f"plant/{self.day}/sensor/{chance.randrange(200)}"
        self.client("mosquitto_pub", "-t", topic, "-m", chance.random(), "-r", "--repeat", 10)
        if chance.random() < 0.3:
            self.client("mosquitto_sub", "-t", "plant/#", "-C", 1, "-W", 5)

    def admits_wrong_password(self):
        options = "-u", "admin", "-P", "wrong", "-t", "login", "-n", "-d"
        return "CONNACK (0)" in self.client("mosquitto_pub", *options, check=False)

    def foreign_passwords(self, folder):
        output("mosquitto_passwd", "-c", "-b", secret := folder / "notes.txt", "admin", "right")
        assert self.admits_wrong_password()
        self.configure(f"password_file {self.owned(secret)}")
        yield secret
        self.reload()
        assert soon(lambda: not self.admits_wrong_password())

    def log_elsewhere(self, folder):
        self.configure(log=(script := folder / "thumbs.php"))
        yield script
        self.reload()
        assert soon(script.exists)

    def save_elsewhere(self, folder):
        self.configure(data=folder)
        yield folder / "mosquitto.db"
        self.reload()
        time.sleep(0.2)  # or it may save first
        self.send(signal.SIGUSR1)
        assert soon((folder / "mosquitto.db").exists)

    # A reload starts neither listeners nor bridges.

    def new_listener(self, _folder):
        port = free_port()
        self.configure(f"listener {port} {HOST}")
        yield f"{HOST}:{port}"
        self.restart()
        assert soon(lambda: is_listening(port))

    def bridge(self, _folder):
        listener = self.listener()
        self.configure(f"connection copy\naddress {listener.address}\ntopic # out")
        yield listener.address
        self.restart()
        assert listener.was_reached()
