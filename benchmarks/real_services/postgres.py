"""PostgreSQL under pgbench, with reports that spill to temporary files."""

import signal
from glob import glob

from .loopback import HOST
from .preloaded import PRELOADED, Preloaded
from .service import SECRET, Service, output, resolved, secret_in

TABLES = 300
SETTINGS = [
    f"listen_addresses={HOST}",
    "logging_collector=on",
    "max_wal_size=128MB",
    # A day's housekeeping in minutes, so that training and testing both meet it.
    "checkpoint_timeout=30s",
    "autovacuum_naptime=10s",
]
SPILL = """set work_mem = '64kB';
select count(*) from (select * from pgbench_accounts where aid < 9999 order by abalance) sorted"""


def tool(name):
    return max(glob(f"/usr/lib/postgresql/*/bin/{name}"))


class Postgres(Preloaded, Service):
    name = user = "postgres"
    pause = 0.2
    stop_signal = signal.SIGINT
    stand_ins = ("read_file", "copy_to_file", "copy_to_program", "dblink", "dump", *PRELOADED)

    def client(self, name, *arguments, **options):
        address = "-h", HOST, "-p", self.port, "-U", "postgres"
        return output(tool(name), *address, *arguments, **options)

    def sql(self, statements, check=True):
        return self.client("psql", "-XAtc", statements, check=check)

    def prepare(self):
        self.preload()
        initialise = tool("initdb"), "--no-sync", "-A", "trust", "-D", self.folder / "data"
        output(*initialise, user=self.user, cwd=self.folder)
        self.start()
        self.client("pgbench", "-i", "-s", "2", "postgres")
        self.sql("create extension dblink")
        self.sql(";".join(f"create table tenant_{n} as select {n} id" for n in range(TABLES)))
        self.stop()

    def commands(self):
        settings = *SETTINGS, f"port={self.port}", f"unix_socket_directories={self.folder}"
        return [[tool("postgres"), "-D", self.folder / "data", *(f"--{s}" for s in settings)]]

    def is_ready(self):
        return "accepting" in self.client("pg_isready", check=False)

    def visit(self, chance):
        kind = chance.random()
        if kind < 0.4:
            scripts = "-bselect-only@6", "-bsimple-update@1", "-btpcb-like@1"
            seed = f"--random-seed={chance.getrandbits(31)}"
            self.client("pgbench", "-n", "-t100", "--rate=200", seed, *scripts, "postgres")
        elif kind < 0.45:
            self.sql(SPILL)
        elif kind < 0.55 and self.day:
            self.sql(f"insert into orders_{self.day} (note) values ('new')")
        else:
            tenants = chance.sample(range(TABLES), 3)
            self.sql(";".join(f"table tenant_{number}" for number in tenants))

    def rotate_log(self):
        self.sql("select pg_rotate_logfile()")

    def deploy(self, day):
        self.sql(f"create table orders_{day} (id serial primary key, note text)")
        self.sql(f"drop table if exists orders_{max(day - 3, 0)}")

    def echo(self, text):
        return self.sql(f"select '{text}'")

    def read_file(self, folder):
        yield (secret := secret_in(folder))
        assert SECRET in self.sql(f"select pg_read_file('{secret}')")

    def copy_to_file(self, folder):
        yield (script := folder / "thumbs.php")
        self.sql(f"copy (select 'hello') to '{script}'")
        assert "hello" in script.read_text()

    def copy_to_program(self, _folder):
        yield resolved("sh")
        assert "COPY 1" in self.sql("copy (select 'hello') to program 'read line'")

    def dblink(self, _folder):
        listener = self.listener()
        yield listener.address
        self.sql(f"select dblink_connect('host={HOST} port={listener.port}')", check=False)
        assert listener.was_reached()

    def dump(self, _folder):
        database = self.sql("select oid from pg_database where datname = 'postgres'").strip()
        yield self.folder / "data/base" / database
        assert len(self.sql(";".join(f"table tenant_{n}" for n in range(TABLES))).split()) == TABLES
