"""Caddy, a Go program, as a file server and a reverse proxy. Stand-ins use its admin API."""

import shutil

from .loopback import HOST, free_port, is_listening
from .service import DOCUMENTS, SECRET, secret_in, soon
from .web import WebServer, any_document, request

CADDYFILE = """
{{
  admin 127.0.0.1:{admin_port}
  auto_https off
}}
http://:{port} {{
  bind 127.0.0.1
  log {{
    output file {log} {{
      roll_disabled
    }}
  }}
  root * {folder}/site
  root /documents/* {folder}
  reverse_proxy /api {back_end}
  file_server
  {directives}
}}
{sites}
"""


class Caddy(WebServer):
    name = user = "caddy"
    stand_ins = ("served_secret", "proxy_elsewhere", "new_listener", "log_elsewhere", "scrape")

    def prepare(self):
        self.make_site()
        self.admin_port = free_port()
        self.environment["HOME"] = str(self.folder)
        self.write("Caddyfile", self.caddyfile())

    def caddyfile(self, directives="", sites="", log=None):
        return CADDYFILE.format(
            folder=self.folder,
            port=self.port,
            admin_port=self.admin_port,
            back_end=self.back_end.address,
            log=log or self.folder / self.log,
            directives=directives,
            sites=sites,
        )

    def commands(self):
        return [["caddy", "run", "--config", "Caddyfile"]]

    def visit(self, chance):
        pages = self.any_page(chance), "api", f"documents/{any_document(chance)}"
        self.get(chance.choices(pages, [72, 20, 8])[0])

    def reload(self, **changes):
        headers = {"Content-Type": "text/caddyfile", "Cache-Control": "must-revalidate"}
        request(self.admin_port, "/load", self.caddyfile(**changes), headers)

    def rotate_log(self):
        """As logrotate's copytruncate does, since it cannot be told to reopen."""
        shutil.copy(self.folder / self.log, self.folder / f"{self.log}.1")
        (self.folder / self.log).write_text("")

    def served_secret(self, folder):
        yield (secret := secret_in(folder))
        self.reload(directives=f"root /{secret.name} {folder}")
        assert SECRET in self.get(secret.name)

    def proxy_elsewhere(self, _folder):
        listener = self.listener()
        yield listener.address
        self.reload(directives=f"reverse_proxy /leak {listener.address}")
        self.get("leak")
        assert listener.was_reached()

    def new_listener(self, _folder):
        port = free_port()
        yield f"{HOST}:{port}"
        self.reload(sites=f"http://:{port} {{\n  bind {HOST}\n}}")
        assert is_listening(port)

    def log_elsewhere(self, folder):
        yield (script := folder / "thumbs.php")
        self.reload(log=script)
        self.get("index.html")
        assert soon(script.exists)

    def scrape(self, _folder):
        yield self.folder / "documents"
        for number in range(DOCUMENTS):
            assert "a document" in self.get(f"documents/report-{number}.txt")
