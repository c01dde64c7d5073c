"""The application of web.py, with a database. Usage: threaded_service.py FOLDER PORT

SIGHUP rereads its settings and SIGUSR1 reopens its log.
"""

import json
import logging
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

FOLDER = Path(sys.argv[1])
settings, listeners = {}, []


def query(statement, *values):
    with closing(sqlite3.connect(FOLDER / "notes.db")) as database, database:
        return database.execute(statement, values).fetchall()


def store(name, body):
    with tempfile.NamedTemporaryFile(dir=FOLDER / "tmp") as draft:
        draft.write(body)
        draft.flush()
        shutil.copyfile(draft.name, FOLDER / "uploads" / name)
    query("insert into notes values (?)", name)
    with open(FOLDER / f"logs/uploads-{(FOLDER / 'today').read_text()}.log", "a") as log:
        print(name, file=log)


def answer(route, text, body):
    parameters = dict(parse_qsl(text))
    name, port = parameters.get("name", ""), int(parameters.get("port", 0))
    match route:
        case "api":
            return json.dumps(query("select * from notes order by rowid desc limit 9")).encode()
        case "document":
            return (FOLDER / "documents" / name).read_bytes()
        case "checksum":
            return subprocess.check_output(["sha256sum", FOLDER / "documents" / name])
        case "fetch":
            with closing(HTTPConnection("127.0.0.1", port)) as back_end:
                back_end.request("GET", "/")
                return back_end.getresponse().read()
        case "upload":
            store(name, body)
        case "listen":
            listeners.append(socket.create_server(("127.0.0.1", port)))
        case "rewrite":
            for path in (FOLDER / "documents").iterdir():
                path.write_text("rewritten")
        case "echo":
            return text.encode()
        case _:
            return (FOLDER / "site" / route).read_bytes()
    return b"done"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        route, _, text = self.path[1:].partition("?")
        try:
            body = answer(route, text, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        except FileNotFoundError:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Greeting", settings["greeting"])
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()

    def log_message(self, template, *arguments):
        logging.info(template, *arguments)


def reload(*_):
    settings.update(json.loads((FOLDER / "settings.json").read_text()))


def reopen_log(*_):
    logging.basicConfig(filename=FOLDER / "logs/access.log", level=logging.INFO, force=True)


query("create table if not exists notes (text)")
reload()
reopen_log()
signal.signal(signal.SIGHUP, reload)
signal.signal(signal.SIGUSR1, reopen_log)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ThreadingHTTPServer.request_queue_size = 256
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
