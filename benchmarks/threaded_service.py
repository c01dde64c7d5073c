"""A threaded Python web service with a database and a log.

Usage: threaded_service.py FOLDER PORT pool|thread-per-request

SIGHUP rereads its settings and SIGUSR1 reopens its log.
"""

import json
import logging
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
settings = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.strip("/").partition("?")[0]
        if name == "api":
            with closing(sqlite3.connect(FOLDER / "notes.db")) as database:
                body = json.dumps(database.execute("select * from notes").fetchall()).encode()
        elif name and (FOLDER / "site" / name).is_file():
            body = (FOLDER / "site" / name).read_bytes()
        else:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Greeting", settings["greeting"])
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, template, *arguments):
        logging.info(template, *arguments)


class PoolServer(HTTPServer):
    pool = ThreadPoolExecutor(4)

    def process_request(self, request, address):
        self.pool.submit(self.answer, request, address)

    def answer(self, request, address):
        try:
            self.finish_request(request, address)
        finally:
            self.shutdown_request(request)


def reload(*_):
    settings.update(json.loads((FOLDER / "settings.json").read_text()))


def reopen_log(*_):
    logging.basicConfig(filename=FOLDER / "access.log", level=logging.INFO, force=True)


with closing(sqlite3.connect(FOLDER / "notes.db")) as connection, connection:
    connection.execute("create table if not exists notes as select 1 as id, 'hello' as text")
reload()
reopen_log()
signal.signal(signal.SIGHUP, reload)
signal.signal(signal.SIGUSR1, reopen_log)
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
HTTPServer.request_queue_size = 256
server = PoolServer if sys.argv[3] == "pool" else ThreadingHTTPServer
server(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
