"""Real services on loopback, each with load, chores and harmless stand-ins for intrusions."""

from .caddy import Caddy
from .cron_job import CronJob
from .haproxy import Haproxy
from .java import Java
from .mariadb import Mariadb
from .mosquitto import Mosquitto
from .nginx_php import NginxPhp
from .node import Node
from .postfix import Postfix
from .postgres import Postgres
from .python import Python
from .redis import Redis
from .sshd import Sshd

_FOR_DEFAULTS = NginxPhp, Postgres, Redis, Python, CronJob
_HELD_OUT = Mariadb, Postfix, Sshd, Haproxy, Mosquitto, Caddy, Node, Java

SERVICES = {service.name: service for service in _FOR_DEFAULTS + _HELD_OUT}
FOR_DEFAULTS = tuple(service.name for service in _FOR_DEFAULTS)
HELD_OUT = tuple(service.name for service in _HELD_OUT)  # to run only once the defaults are fixed
