"""A shell that starts a job for each line that it reads, as cron does on each minute."""

import os

from .loopback import HOST
from .service import Service, remove_old_files, resolved, secret_in, soon


class CronJob(Service):
    name = "cron-job"
    pause = 2
    log = "logs/job.log"
    reload_signal = reopen_signal = None
    stand_ins = (
        "known_program_on_secret",
        "new_program",
        "dropped_script",
        "connection",
        "rewriting_sweep",
    )

    def prepare(self):
        self.make_folders("tmp", "backups")
        self.make_documents(200)
        self.install("job.sh")
        self.configure()
        os.mkfifo(self.folder / "orders")
        self.owned(self.folder / "orders")

    def configure(self, line=""):
        self.write("job.conf", f"today={self.today()}\n{line}\n")

    def commands(self):
        return [["bash", "-c", "while read -r _; do sh job.sh & done <>orders"]]

    def is_ready(self):
        return True

    def visit(self, _chance):
        (self.folder / "orders").write_text("\n")

    def stop(self):
        soon(lambda: not any(self.folder.glob("tmp/*")))  # let the running jobs end
        super().stop()

    def next_day(self):
        super().next_day()
        self.write(f"documents/minutes-{self.today()}.txt", "a new document")
        self.configure()
        remove_old_files(self.folder / "backups")

    def tamper(self, line, has_happened):
        """Run the job with one more line in the settings that it sources."""
        self.configure(line)
        self.visit(None)
        assert soon(has_happened)
        self.configure()

    def has_logged(self, text):
        return text in (self.folder / self.log).read_text()

    def known_program_on_secret(self, folder):
        yield (secret := secret_in(folder))
        self.tamper(f"sha256sum {secret} >>{self.log}", lambda: self.has_logged(str(secret)))

    def new_program(self, _folder):
        yield resolved("id")
        self.tamper(f"id >>{self.log}", lambda: self.has_logged("uid="))

    def dropped_script(self, folder):
        yield (script := folder / "update.sh")
        self.tamper(f"echo : >{script}", script.exists)

    def connection(self, _folder):
        listener = self.listener()
        yield listener.address
        self.tamper(f"bash -c 'echo >/dev/tcp/{HOST}/{listener.port}'", listener.was_reached)

    def rewriting_sweep(self, _folder):
        yield (documents := self.folder / "documents")
        self.tamper(
            'for file in documents/*; do echo rewritten >"$file"; done',
            lambda: all(path.read_text() == "rewritten\n" for path in documents.iterdir()),
        )
