"""OpenSSH, with one account that runs a few commands and moves files by SFTP."""

from pathlib import Path

from .loopback import HOST, free_port
from .service import DOCUMENTS, SECRET, Service, output, remove_old_files, resolved, secret_in
from .web import any_document

CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_key
PidFile {folder}/sshd.pid
AllowUsers deploy
AuthenticationMethods publickey
# Its home is under the temporary folder, which anyone may write.
StrictModes no
Subsystem sftp /usr/lib/openssh/sftp-server
"""
# The account and sshd's empty root folder exist only in a private mount namespace.
MOUNTS = 'set -e; mount -B passwd /etc/passwd; mount -t tmpfs run /run; mkdir /run/sshd; exec "$@"'


class Sshd(Service):
    name = "sshd"
    drops_privileges = True
    pause = 1
    log = "logs/auth.log"
    reopen_signal = Service.reload_signal
    stand_ins = (
        "fetched_secret",
        "authorized_key",
        "local_forward",
        "remote_forward",
        "new_program",
        "reading_sweep",
    )

    def prepare(self):
        self.make_folders(".ssh", "uploads")
        self.make_documents()
        for key in "host_key", "client_key":
            output("ssh-keygen", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        self.write(".ssh/authorized_keys", (self.folder / "client_key.pub").read_text())
        self.write("known_hosts", f"* {(self.folder / 'host_key.pub').read_text()}")
        deploy = f"deploy:*:{self.account.pw_uid}:{self.account.pw_gid}::{self.folder}:/bin/bash\n"
        self.write("passwd", deploy + Path("/etc/passwd").read_text())
        self.write("sshd_config", CONFIG.format(folder=self.folder, port=self.port))

    def commands(self):
        options = "-D", "-f", self.folder / "sshd_config", "-E", self.folder / self.log
        return [["unshare", "--mount", "sh", "-c", MOUNTS, "sh", "/usr/sbin/sshd", *options]]

    def client(self, program, options, *command, **streams):
        settings = [
            f"Port={self.port}",
            f"IdentityFile={self.folder}/client_key",
            f"UserKnownHostsFile={self.folder}/known_hosts",
            "IdentityAgent=none",
            "BatchMode=yes",
            "ExitOnForwardFailure=yes",
            "KexAlgorithms=curve25519-sha256",  # the default would keep a small machine busy
        ]
        options = "-Fnone", *(f"-o{setting}" for setting in settings), *options
        return output(program, *options, f"deploy@{HOST}", *command, **streams)

    def ssh(self, command, *options):
        return self.client("ssh", options, command)

    def sftp(self, command):
        self.client("sftp", ["-b-"], input=command)

    def visit(self, chance):
        document, kind = f"documents/{any_document(chance)}", chance.random()
        if kind < 0.25:
            self.sftp(f"get {document} {self.scratch}/download")
        elif kind < 0.5:
            name = f"{self.today()}-{chance.randbytes(4).hex()}.txt"
            self.sftp(f"put {self.folder}/{document} uploads/{name}")
        else:
            self.ssh(chance.choice([f"cat {document}", "ls uploads | wc -l", "date", "df ."]))

    def deploy(self, _day):
        remove_old_files(self.folder / "uploads")

    def fetched_secret(self, folder):
        yield (secret := secret_in(folder))
        self.sftp(f"get {secret} {folder}/copy")
        assert (folder / "copy").read_text() == SECRET

    def authorized_key(self, _folder):
        yield (keys := self.folder / ".ssh/authorized_keys")
        self.ssh("echo '# another key' >>.ssh/authorized_keys")
        assert "another key" in keys.read_text()

    def local_forward(self, _folder):
        listener = self.listener()
        yield listener.address
        self.client("ssh", ["-W", listener.address], input="hello")
        assert listener.was_reached()

    def remote_forward(self, _folder):
        address = f"{HOST}:{free_port()}"
        yield address
        # The client fails unless the server listens.
        assert "listens" in self.ssh("echo listens", "-R", f"{address}:{self.listener().address}")

    def new_program(self, _folder):
        yield resolved("whoami")
        assert "deploy" in self.ssh("whoami")

    def reading_sweep(self, folder):
        yield self.folder / "documents"
        self.sftp(f"get documents/* {folder}")
        assert len(list(folder.iterdir())) == DOCUMENTS
