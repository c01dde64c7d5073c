"""Real services on loopback, each with load, chores and harmless stand-ins for intrusions."""

from .cron_job import CronJob
from .nginx_php import NginxPhp
from .postgres import Postgres
from .python import Python
from .redis import Redis

SERVICES = {service.name: service for service in (NginxPhp, Postgres, Redis, Python, CronJob)}
FOR_DEFAULTS = "nginx-php", "postgres", "redis", "python", "cron-job"
HELD_OUT = ()
