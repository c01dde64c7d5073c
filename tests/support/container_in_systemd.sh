# The one command for a container, run as a unit inside systemd-nspawn.
set -eux
exec >/out/script.log 2>&1
anrad() { /opt/anrad/bin/python "/opt/anrad/bin/$1" "${@:2}"; }
order() { printf %s "$1" >/run/orders; sleep 0.05; }
work() { for _ in 1 2 3 4 5; do order "work 300"; order "read /srv/page"; done; }
# The machine may write only to cgroup v2, and has no controller there; --rootless lets that pass.
runtime() {
    unshare -m sh -c 'mount -t cgroup2 none /sys/fs/cgroup; exec "$@"' sh \
        runc --root /run/runc --rootless true "$@"
}
trap 'cp /var/log/anrad/box/alerts.jsonl /out' EXIT

mkdir -p /opt/bundle/rootfs/{srv,private}
cp /opt/puppet /opt/bundle/rootfs/app
touch /opt/bundle/rootfs/{srv/page,private/notes}
mkfifo /run/orders
start() {
    cat >/opt/bundle/config.json <<SPEC
{"ociVersion": "1.0.2", "root": {"path": "rootfs"},
 "process": {"args": ["/app"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
 "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}],
 "annotations": {"org.opencontainers.image.ref.name": "shop:1"},
 "linux": {"cgroupsPath": "/box-$1", "namespaces": [{"type": "pid"}, {"type": "mount"}]}}
SPEC
    runtime run -d --no-new-keyring -b /opt/bundle "$1" <>/run/orders >/dev/null
}

anrad anrad-agent watch box --cgroup '/box-*' --learn-for 3s
start first
until anrad anrad-agent status box --json | grep -q '"stage": "whole"'; do
    work
    systemctl start anrad-learn@box
done
runtime delete --force first
start second
work
order "read /private/notes"
systemctl stop anrad-agent@box
runtime delete --force second
