"""MariaDB with a busy InnoDB table, and more small MyISAM tables than it keeps open."""

from .loopback import HOST
from .service import SECRET, Service, output, secret_in

TABLES = 300
CONFIG = """
[mysqld]
bind-address = 127.0.0.1
port = {port}
skip-name-resolve
datadir = {folder}/data
tmpdir = {folder}/tmp
socket = {folder}/mariadb.sock
pid-file = {folder}/mariadb.pid
log-error = {folder}/logs/error.log
log-bin = binlog
max-binlog-size = 1M
binlog-expire-logs-seconds = 120
innodb-log-file-size = 16M
table-open-cache = 64
"""
SCHEMA = """create database shop; use shop;
create table stock (id int primary key, amount int) select seq id, 9 amount from seq_0_to_9999;
"""
SPILL = "set big_tables = 1; select amount, count(*) from stock group by amount"


class Mariadb(Service):
    name, user = "mariadb", "mysql"
    pause = 0.2
    log = "logs/error.log"
    stand_ins = ("load_file", "into_outfile", "general_log", "change_master", "dump")

    def sql(self, statements, database="shop", check=True):
        address = "-h", HOST, "-P", self.port, "-u", "root", "-D", database
        return output("mariadb", "--no-defaults", *address, "-N", input=statements, check=check)

    def prepare(self):
        self.make_folders("tmp")
        config = self.write("my.cnf", CONFIG.format(folder=self.folder, port=self.port))
        self.defaults = f"--defaults-file={config}"
        options = "--auth-root-authentication-method=normal", "--skip-test-db"
        output("mariadb-install-db", self.defaults, *options, user=self.user, cwd=self.folder)
        self.start()
        tables = (f"create table tenant_{n} engine=MyISAM select {n} id;" for n in range(TABLES))
        self.sql(SCHEMA + "".join(tables), "mysql")
        self.stop()

    def commands(self):
        return [["mariadbd", self.defaults]]

    def is_ready(self):
        return super().is_ready() and "1" in self.sql("select 1", "mysql", check=False)

    def visit(self, chance):
        statements = [f"select * from stock where id = {chance.randrange(9999)}" for _ in range(20)]
        statements.append(f"update stock set amount = id % 7 where id = {chance.randrange(9999)}")
        statements.append(f"select * from tenant_{chance.randrange(TABLES)}")
        if chance.random() < 0.05:
            statements.append(SPILL)
        if chance.random() < 0.2 and self.day:
            statements.append(f"insert into orders_{self.day} (note) values ('new')")
        self.sql(";".join(statements))

    def reopen_log(self):
        self.sql("flush logs")

    def deploy(self, day):
        self.sql(f"create table orders_{day} (id serial, note text)")
        self.sql(f"drop table if exists orders_{max(day - 3, 0)}")

    def load_file(self, folder):
        yield (secret := secret_in(folder))
        assert SECRET in self.sql(f"select load_file('{secret}')")

    def into_outfile(self, folder):
        yield (script := folder / "thumbs.php")
        self.sql(f"select 'hello' into outfile '{script}'")
        assert "hello" in script.read_text()

    def general_log(self, folder):
        yield (script := folder / "status.php")
        self.sql(f"set global general_log_file = '{script}', general_log = 1; select 'hello'")
        self.sql("set global general_log = 0")
        assert "hello" in script.read_text()

    def change_master(self, _folder):
        listener = self.listener()
        yield listener.address
        master = f"master_host='{HOST}', master_port={listener.port}, master_user='copy'"
        self.sql(f"change master to {master}; start slave")
        assert listener.was_reached()
        self.sql("stop slave")

    def dump(self, _folder):
        yield self.folder / "data/shop"
        rows = self.sql(";".join(f"select * from tenant_{number}" for number in range(TABLES)))
        assert len(rows.split()) == TABLES
