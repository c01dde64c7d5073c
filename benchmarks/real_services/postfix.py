"""Postfix, delivering to maildirs and to an archive. It has no route to any other host."""

import smtplib
import time

from .loopback import HOST, free_port, is_listening
from .service import Service, output, remove_old_files, resolved, soon

USERS = 40
MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/logs/mail.log
maillog_file_prefixes = {folder}
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
myhostname = lists.test
mydestination = lists.test
mynetworks = 127.0.0.1/32
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
default_transport = error
relay_transport = error
biff = no
in_flow_delay = 0
alias_maps = texthash:{folder}/aliases
alias_database =
local_recipient_maps = $alias_maps
allow_mail_to_files = alias, include
transport_maps = texthash:{folder}/transport
virtual_mailbox_domains = mail.test
virtual_mailbox_base = {folder}/mail
virtual_mailbox_maps = texthash:{folder}/mailboxes
virtual_uid_maps = static:{account.pw_uid}
virtual_gid_maps = static:{account.pw_gid}
"""
MASTER = """
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
pickup unix n - n 60 1 pickup
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n 1000? 0 flush
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
error unix - - n - - error
retry unix - - n - - error
local unix - n n - - local
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix(Service):
    name = "postfix"
    drops_privileges = True
    pause = 0.3
    log = "logs/mail.log"
    reopen_signal = Service.reload_signal
    stand_ins = ("included_secret", "alias_to_file", "alias_to_command", "relay", "new_listener")

    def prepare(self):
        self.make_folders("mail", "archive")
        # It insists that root owns its queue and configuration.
        self.config = self.folder / "config"
        self.config.mkdir()
        (self.folder / "queue").mkdir()
        (self.config / "main.cf").write_text(MAIN.format(folder=self.folder, account=self.account))
        (self.config / "master.cf").write_text(MASTER)
        self.listen_on(self.port)
        self.add("aliases", f"archive {self.folder}/archive/list.mbox")
        self.add("transport", "")
        for number in range(USERS):
            self.add_mailbox(f"user{number}")
        output("postfix", "-c", self.config, "post-install", "create-missing")

    def add(self, table, line):
        with (self.folder / table).open("a") as file:
            print(line, file=file)

    def add_mailbox(self, user):
        self.add("mailboxes", f"{user}@mail.test {user}/")

    def listen_on(self, port):
        self.add("config/master.cf", f"{HOST}:{port} inet n - n - - smtpd")

    def commands(self):
        return [["/usr/lib/postfix/sbin/master", "-c", self.config]]

    def mail(self, recipient):
        with smtplib.SMTP(HOST, self.port, "client.test", 10) as server:
            server.sendmail("user0@mail.test", recipient, "Subject: hello\n\n" + "a line\n" * 50)

    def visit(self, chance):
        newest = f"recruit{self.day}" if self.day else "user0"
        users = f"user{chance.randrange(USERS)}@mail.test", f"{newest}@mail.test"
        self.mail(chance.choices([*users, "archive@lists.test"], [8, 1, 1])[0])

    def reload_and_wait(self):
        self.reload()
        time.sleep(2.5)  # it will not read a table that changed in the last two seconds

    def deploy(self, day):
        self.add_mailbox(f"recruit{day}")
        self.reload_and_wait()
        remove_old_files(self.folder / "mail")

    def add_alias(self, name, target):
        self.add("aliases", f"{name} {target}")
        self.reload_and_wait()

    def included_secret(self, folder):
        self.add_mailbox("hidden")
        (secret := folder / "notes.txt").write_text("hidden@mail.test\n")
        self.add_alias("include", f":include:{secret}")
        yield secret
        self.mail("include@lists.test")
        assert soon((self.folder / "mail/hidden").exists)

    def alias_to_file(self, folder):
        self.add_alias("file", script := folder / "thumbs.php")
        yield script
        self.mail("file@lists.test")
        assert soon(script.exists)

    def alias_to_command(self, folder):
        self.add_alias("command", f'"|touch {folder}/ran"')
        yield resolved("touch")
        self.mail("command@lists.test")
        assert soon((folder / "ran").exists)

    def relay(self, _folder):
        listener = self.listener()
        self.add("transport", f"elsewhere.test smtp:[{HOST}]:{listener.port}")
        self.reload_and_wait()
        yield listener.address
        self.mail("someone@elsewhere.test")
        assert listener.was_reached()

    def new_listener(self, _folder):
        self.listen_on(port := free_port())
        yield f"{HOST}:{port}"
        self.reload()
        assert soon(lambda: is_listening(port))
