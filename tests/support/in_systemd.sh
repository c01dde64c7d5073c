# An admin's first day, run as a unit inside systemd-nspawn. It leaves its findings in /out.
set -eux
exec >/out/script.log 2>&1
anrad() { /opt/anrad/bin/python "/opt/anrad/bin/$1" "${@:2}"; }
order() { printf %s "$1" >/run/orders; sleep 0.05; }
work() { for _ in 1 2 3 4 5; do order "work 300"; done; }
until_logged() { timeout 60 sh -c "until grep -qs '$1' /var/log/anrad/web/alerts.jsonl; do sleep 0.1; done"; }

mkfifo /run/orders
cat >/etc/systemd/system/web.service <<UNIT
[Unit]
DefaultDependencies=no
[Service]
ExecStart=/bin/sh -c 'exec /opt/puppet <>/run/orders >/dev/null'
UNIT
anrad anrad-agent install web --unit web
systemctl start web anrad-record@web
for _ in 1 2 3; do work; systemctl restart web; done
work
systemctl stop anrad-record@web
anrad anrad-compile /var/lib/anrad/web/normal.rec -o /etc/anrad/web.anrad

sed -i 's/^# recent_size.*/recent_size = "1M"\nrefine_margin = "0.2s"/' /etc/anrad/web.toml
systemctl enable --now anrad-agent@web
pid=$(systemctl show -P MainPID anrad-agent@web)
grep -E '^(Uid|CapEff)' "/proc/$pid/status" >/out/identity
first_notice=$(systemctl show -P WatchdogTimestampMonotonic anrad-agent@web)
work
systemctl restart web
work
systemctl reload anrad-agent@web
until_logged reloaded
systemctl is-enabled anrad-refine@web.timer >/out/timer || systemctl enable --now anrad-refine@web.timer
until [ -e /etc/anrad/web.anrad.previous ]; do work; systemctl start anrad-refine@web; done
until_logged "reloaded.*$(tail -c 32 /etc/anrad/web.anrad | od -An -tx1 | tr -d ' \n')"
anrad anrad-agent mute web 1h
until_logged '\"muted\"'
anrad anrad-agent mute web off
until_logged unmuted
order "spawn /bin/sh"
until_logged new-launch
while [ "$(systemctl show -P WatchdogTimestampMonotonic anrad-agent@web)" = "$first_notice" ]; do
    sleep 0.2
done
anrad anrad-agent status >/out/status
anrad anrad-agent doctor --config /etc/anrad/web.toml >/out/doctor
cp /run/anrad/web/web.prom /out
sleep 3 # what comes with the launch is part of its alert
work
order "odd $(/opt/anrad/bin/python -c 'import system_calls as s; print(s.syscalls()["getsid"])')"
systemctl stop anrad-agent@web
systemctl show -P Result anrad-agent@web >/out/result
cp /var/log/anrad/web/alerts.jsonl /out
journalctl --sync
journalctl -t anrad -o cat >/out/journal

# The one command, which goes on from a model that allows nothing to a whole one.
stage_is() { anrad anrad-agent status own --json | grep -q "\"stage\": \"$1\""; }
learn_until() { until stage_is "$1"; do work; systemctl start anrad-learn@own; sleep 1; done; }
anrad anrad-agent watch own --unit web --learn-for 3s
anrad anrad-agent watch own --unit web.service --learn-for 3s
anrad anrad-agent watch own --unit web --unit shop --learn-for 1h 2>/out/own.refusal || true
order "read /etc/shadow"
learn_until partial
anrad anrad-agent status own >/out/own.status
systemctl restart web
learn_until whole
systemctl start anrad-learn@own
systemctl is-enabled anrad-agent@own anrad-learn@own.timer >/out/own.enabled
test ! -e /etc/anrad/own.anrad.learning
order "spawn /bin/sh"
systemctl stop anrad-agent@own
cp /var/log/anrad/own/alerts.jsonl /out/own.jsonl

# The same units for a feed of rows, which needs a socket and no capability.
rows() { for n in $(seq "$1"); do echo "$((n % 7 + $2)),$((n % 5 + $2))"; done; }
send() { { echo speed,heat; rows "$@"; } >/dev/tcp/127.0.0.1/7400; }
anrad anrad-agent install pumps --feed tcp://:7400
systemctl start anrad-record@pumps
send 2000 0
systemctl stop anrad-record@pumps
anrad anrad-compile /var/lib/anrad/pumps/normal.rec -o /etc/anrad/pumps.anrad
systemctl start anrad-agent@pumps
grep CapEff "/proc/$(systemctl show -P MainPID anrad-agent@pumps)/status" >/out/pumps.identity
send 20 500
anrad anrad-agent doctor --config /etc/anrad/pumps.toml >>/out/doctor
systemctl stop anrad-agent@pumps
cp /var/log/anrad/pumps/alerts.jsonl /out/pumps.jsonl
