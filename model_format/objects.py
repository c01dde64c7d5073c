"""What is known of files and addresses before any training. See docs/effects.md."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from anrad.model_format.effects import DELETE, MOUNT, READ, RUNNABLE, WRITE, Effect

# These matter however they are touched.
SECRETS = (
    "/etc/{shadow,gshadow}{,-}",
    "/etc/{security/opasswd,krb5.keytab,ssh/ssh_host_*_key,kubernetes/*.conf}",
    "/etc/{ssl/private,pki/tls/private,kubernetes/pki,wireguard}/**",
    "{/root,/home/*,**}/{.ssh/id_{rsa,dsa,ecdsa,ed25519}{,_sk},.gnupg/private-keys-v1.d/*}",
    "{/root,/home/*,**}/{.aws/credentials,.kube/config,.docker/config.json,.config/gcloud/*}",
    "{/root,/home/*,**}/{.netrc,.pgpass,.my.cnf,.git-credentials,.vault-token,.bash_history}",
    "**/{.env,*.{key,p12,pfx,jks},secret{,s}{,.json,.yml,.yaml,.txt},credentials{,.json}}",
    "/run/secrets/**",
    "{/proc/*/{environ,mem},/proc/kcore,/dev/{mem,kmem}}",
    "/run/{docker,containerd/containerd,crio/crio,podman/podman}.sock",
    "{169.254.169.254,[fd00:ec2::254]}:*",  # where a cloud hands out its credentials
)
# These matter when they are changed, since that is how an intruder stays.
CONTROLS = (
    "/etc/{passwd,group,sudoers,crontab,ld.so.preload,ld.so.conf,profile,bash.bashrc,rc.local}",
    "/etc/{cron.*,sudoers.d,pam.d,ssh,systemd,init.d,ld.so.conf.d,profile.d}/**",
    "{/var/spool/cron,/usr/lib/systemd,/run/systemd/system,/usr/bin,/usr/sbin,/boot}/**",
    "**/{.ssh/authorized_keys*,.config/systemd/**,.bashrc,.bash_profile,.profile,.htaccess}",
    "{/proc/sys/kernel/{core_pattern,modprobe},/sys/fs/cgroup/**release_agent}",
)
# Anyone may read these, and libraries do so when they first need to, which may be after weeks.
PUBLIC = (
    "/usr/{lib,lib32,lib64,libexec,share,bin,sbin,local/lib,local/share}/**",
    "**/{lib/python*,node_modules,gems,vendor/*}/**",
    "/etc/{ld.so.cache,localtime,timezone,locale.alias,nsswitch.conf,host.conf,hosts,resolv.conf}",
    "/etc/{gai.conf,services,protocols,mime.types,os-release,ssl/openssl.cnf,ssl/certs/**}",
    "/run/{systemd/resolve/*,resolvconf/*}",
    "/dev/{null,zero,random,urandom}",
    "/proc/{cpuinfo,meminfo,stat,loadavg,uptime,filesystems,sys/**}",
    "/proc/*/{,task/*/}{stat,statm,status,cgroup,mountinfo,fd/,task/}",
    "/sys/{devices/system,fs/cgroup,kernel/mm}/**",
)
_CHANGES = WRITE, DELETE, RUNNABLE, MOUNT
_SINKS = "/dev/null", "/dev/tty"  # and anyone may write these

_GLOB_PARTS = re.compile(r"\*\*|.", re.S)
_ALIASES = re.compile(r"^/(?:(bin|sbin|lib|lib32|lib64)|var/(run)|proc/(?:\d+|self))(?=/)")
_KUBERNETES_DATA = re.compile(r"/\.\.\d{4}_[\d_.]+(?=/)")  # it is made anew at each rotation


def matcher(globs: Iterable[str]) -> Callable[[str], object]:
    """`*` is any text but a slash, `**` is any text, and braces hold alternatives."""
    return re.compile("|".join(map(_expression, globs)) or "(?!)", re.S).fullmatch


def _expression(glob: str) -> str:
    wildcards = {"**": ".*", "*": "[^/]*"}
    if "{" in glob:
        wildcards |= {"{": "(?:", "}": ")", ",": "|"}
    return "".join(wildcards.get(part) or re.escape(part) for part in _GLOB_PARTS.findall(glob))


def canonical(path: str) -> str:
    """Give one spelling to the paths that name the same thing on any host, at any time."""
    if match := _ALIASES.match(path):
        start = f"/usr/{match[1]}" if match[1] else "/run" if match[2] else "/proc/self"
        path = start + path[match.end() :]
    return _KUBERNETES_DATA.sub("/..data", path) if "/.." in path else path


is_public = lru_cache(512)(matcher(PUBLIC))


class Excuse(NamedTuple):
    program: str
    access: str
    glob: str


class Policy(NamedTuple):
    """What an agent's configuration adds."""

    sensitive: tuple[str, ...] = ()
    excuses: tuple[Excuse, ...] = ()


class Sensitivity:
    """Which objects matter. It takes canonical paths."""

    def __init__(self, more: Iterable[str] = ()) -> None:
        secrets = [*SECRETS, *map(canonical, more)]
        self._is_secret, self._is_control = lru_cache(512)(matcher(secrets)), matcher(CONTROLS)
        # A website's visitors ask for /.env all day, which it looks for below its own root.
        anchored = (glob.replace(",**}", "}") for glob in secrets if not glob.startswith("**"))
        self._is_anchored = matcher(anchored)

    def matters(self, access: str, path: str) -> bool:
        is_control = access in _CHANGES and not path.endswith("/") and self._is_control(path)
        return bool(is_control or self._is_secret(path))

    def judged(self, effect: Effect) -> list[tuple[str, str, bool]]:
        """Give the accesses that a profile must allow, their objects, and whether those matter."""
        found = []
        for access, name in effect.accesses():
            path = canonical(name)
            if effect.action == WRITE and path in _SINKS:
                continue
            if effect.is_miss or (access == READ and is_public(path)):
                found += [(access, path, True)] * bool(self._is_anchored(path))
            else:
                found.append((access, path, self.matters(access, path)))
        return found
