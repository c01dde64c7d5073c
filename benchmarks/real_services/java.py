"""A Java web service."""

from .web import WebApplication


class Java(WebApplication):
    name = "java"
    reload_signal = reopen_signal = None  # it has no settings, and opens its log for each line
    script_name = "admin.jsp"
    stand_ins = (
        "path_traversal",
        "script_in_web_root",
        "request_forgery",
        "new_listener",
        "spawned_shell",
        "reading_sweep",
    )

    def prepare(self):
        self.make_site()
        self.source = self.install("FileServer.java")

    def commands(self):
        return [["java", "-Xmx128m", self.source, self.folder, self.port]]
