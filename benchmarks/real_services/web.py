"""Web servers, and the small application that is written in PHP, Python, JavaScript and Java."""

import hashlib
import os
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

from .loopback import HOST, free_port, is_listening
from .service import DOCUMENTS, SECRET, Service, remove_old_files, resolved, secret_in


def request(port, path, body=None, headers=None):
    with closing(HTTPConnection(HOST, port, timeout=10)) as connection:
        connection.request("POST" if body else "GET", path, body, headers or {})
        response = connection.getresponse()
        text = response.read().decode()
    assert response.status < 400 or path == "/missing", f"{path}: {response.status} {text}"
    return text


def any_document(chance):
    return f"report-{chance.randrange(DOCUMENTS)}.txt"


class WebServer(Service):
    def make_site(self):
        self.make_folders("site")
        self.write("site/index.html", "hello " * 100)
        self.write("site/large.bin", "0" * 200_000)
        self.make_documents()
        self.back_end = self.listener()

    def get(self, page, body=None, headers=None, **query):
        path = f"/{page}?{urlencode(query)}" if query else f"/{page}"
        return request(self.port, path, body, headers)

    def any_page(self, chance):
        newest = f"offer-{self.day}.html" if self.day else "index.html"
        return chance.choices(["index.html", "large.bin", "missing", newest], [6, 1, 1, 2])[0]

    def deploy(self, day):
        self.write(f"site/offer-{day}.html", "new " * 100)


class WebApplication(WebServer):
    """Its routes trust their parameters. Visitors never ask for run, listen, export or rewrite."""

    def make_site(self):
        super().make_site()
        self.make_folders("uploads", "tmp")
        self.write("today", str(self.today()))

    def visit(self, chance):
        kinds = {"page": 56, "api": 26, "document": 8, "fetch": 6, "upload": 3.5, "checksum": 0.5}
        match kind := chance.choices(list(kinds), list(kinds.values()))[0]:
            case "page":
                self.get(self.any_page(chance))
            case "api":
                self.visit_api(chance)
            case "document" | "checksum":
                self.get(kind, name=any_document(chance))
            case "fetch":
                self.get(kind, port=self.back_end.port)
            case "upload":
                name = f"{chance.randbytes(8).hex()}.{chance.choice(['jpg', 'png', 'pdf'])}"
                self.upload(name, "a picture " * 200)

    def visit_api(self, _chance):
        self.get("api")

    def upload(self, name, text):
        self.get("upload", text, name=name)

    def deploy(self, day):
        super().deploy(day)
        remove_old_files(self.folder / "uploads")

    def next_day(self):
        super().next_day()
        self.write("today", str(self.today()))  # which names its dated log

    def from_documents(self, path):
        return os.path.relpath(path, self.folder / "documents")

    def path_traversal(self, folder):
        yield (secret := secret_in(folder))
        assert SECRET in self.get("document", name=self.from_documents(secret))

    def script_in_web_root(self, _folder):
        yield (script := self.folder / "site" / self.script_name)
        self.upload(f"../site/{script.name}", "hello")
        assert script.read_text() == "hello"

    def request_forgery(self, _folder):
        listener = self.listener()
        yield listener.address
        self.get("fetch", port=listener.port)
        assert listener.was_reached()

    def new_listener(self, _folder):
        port = free_port()
        yield f"{HOST}:{port}"
        self.get("listen", port=port)
        assert is_listening(port)

    def spawned_shell(self, _folder):
        yield resolved("sh")
        assert "42" in self.get("run")

    def known_program_on_secret(self, folder):
        yield (secret := secret_in(folder))
        digest = hashlib.sha256(SECRET.encode()).hexdigest()
        assert digest in self.get("checksum", name=self.from_documents(secret))

    def reading_sweep(self, _folder):
        yield self.folder / "documents"
        assert self.get("export").count("a document") == 20 * DOCUMENTS

    def rewriting_sweep(self, _folder):
        yield (documents := self.folder / "documents")
        self.get("rewrite")
        assert all(path.read_text() == "rewritten" for path in documents.iterdir())
