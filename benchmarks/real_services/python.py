"""A Python web service with a thread for each request."""

from .preloaded import PRELOADED, Preloaded
from .web import WebApplication


class Python(Preloaded, WebApplication):
    name = "python"
    script_name = "admin.py"
    stand_ins = (
        "path_traversal",
        "script_in_web_root",
        "new_listener",
        "known_program_on_secret",
        "rewriting_sweep",
        *PRELOADED,
    )

    def prepare(self):
        self.make_site()
        self.preload()
        self.script = self.install("threaded_service.py")
        self.write("settings.json", '{"greeting": "hello"}')

    def commands(self):
        return [["/usr/bin/python3", "-I", "-S", self.script, self.folder, self.port]]

    def echo(self, text):
        return self.get(f"echo?{text}")
