"""A Node.js web service."""

import signal

from .web import WebApplication


class Node(WebApplication):
    name = "node"
    reopen_signal = signal.SIGUSR2  # SIGUSR1 would start its debugger
    script_name = "admin.js"
    stand_ins = (
        "path_traversal",
        "script_in_web_root",
        "request_forgery",
        "spawned_shell",
        "known_program_on_secret",
        "rewriting_sweep",
    )

    def prepare(self):
        self.make_site()
        self.script = self.install("node_service.js")
        self.write("settings.json", '{"greeting": "hello"}')

    def commands(self):
        return [["node", self.script, self.folder, self.port]]
