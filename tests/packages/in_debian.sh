# The packages' life on one host, run as a unit inside systemd-nspawn. It leaves its findings in /out.
set -eux
exec >/out/script.log 2>&1
export DEBIAN_FRONTEND=noninteractive
cd /opt
log=/var/log/anrad/nginx/alerts.jsonl
mark() { cp $log "/out/$1.jsonl"; sha256sum /etc/anrad/nginx.{toml,anrad} >"/out/$1.sums"; }
until_in() { timeout 60 sh -c "until grep -qs '$2' $1; do sleep 0.1; done"; }
load() { for _ in $(seq "$1"); do curl -sf 'http://127.0.0.1/?[1-50]' >/dev/null; sleep 0.2; done; }
stage() { anrad-agent status --json | grep -o '"stage": *"[a-z]*"' | cut -d'"' -f4; }

# The stand-ins: a file that only looks like a key, and a second port of this nginx.
echo harmless >/var/www/html/stand-in.key
cat >/etc/nginx/sites-enabled/default <<'SITE'
server { listen 127.0.0.1:80; root /var/www/html; index index.nginx-debian.html;
         location /stand-in/ { proxy_pass http://127.0.0.1:8099/; } }
server { listen 127.0.0.1:8099; return 204; }
SITE
systemctl restart nginx

# There is no network, so apt can add only what Depends names.
dpkg --install --skip-same-version depends/*.deb
apt-get install -y ./anrad-agent.deb
anrad-agent watch nginx
anrad-agent status --json >/out/first.json
curl -sf http://127.0.0.1/stand-in.key
until_in $log stand-in.key
mark learning

while [ "$(stage)" = learning ]; do load 25; anrad-agent status >/out/status; done
load 25
mark learned
curl -sf http://127.0.0.1/stand-in/
until_in $log 127.0.0.1:8099
load 25
anrad-agent doctor --config /etc/anrad/nginx.toml
anrad report $log -o /out/report.html
mark watched

# From here on, only the script may change the model.
systemctl stop anrad-learn@nginx.{timer,service}
id=$(grep -m1 127.0.0.1:8099 $log | grep -o '"sequence": *[0-9]*' | grep -o '[0-9]*$')
anrad evidence nginx "$id"
anrad accept nginx "$id" --yes
until_in $log "reloaded.*$(tail -c 32 /etc/anrad/nginx.anrad | od -An -tx1 | tr -d ' \n')"
anrad score /etc/anrad/nginx.anrad pump.csv 2>/out/refusal && exit 1
man anrad-agent >/out/manual
bash -c '. /usr/share/bash-completion/bash_completion; __load_completion anrad-agent
    COMP_WORDS=(anrad-agent wat) COMP_CWORD=1; $(complete -p anrad-agent | grep -o "_shtab\w*")
    echo "${COMPREPLY[@]}"' >/out/completion

apt-get install -y ./anrad.deb
/usr/lib/anrad/bin/python -I -c '
import can, python_calamine, zoneinfo
from pyarrow import csv, parquet
zoneinfo.ZoneInfo("Europe/Oslo")
parquet.write_table(csv.read_csv("pump.csv"), "pump.parquet")'
for input in pump.csv pump.parquet fleet.csv drive.log; do anrad-compile $input -o $input.anrad; done

# A collector that only the host's own list of authorities vouches for.
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=collector -addext subjectAltName=IP:127.0.0.1 \
    -keyout collector.key -out /usr/local/share/ca-certificates/collector.crt
update-ca-certificates
sleep infinity | openssl s_server -quiet -accept 127.0.0.1:6514 -key collector.key \
    -cert /usr/local/share/ca-certificates/collector.crt >/out/collected &
sed -i 's|^syslog = .*|syslog = ["tls://127.0.0.1:6514"]|' /etc/anrad/nginx.toml
mark accepted

apt-get install -y ./anrad-agent-next.deb ./anrad-next.deb
systemctl is-active anrad-agent@nginx
until_in /out/collected started
load 10
mark upgraded

apt-get install -y ./nginx-next.deb
load 75
mark patched

# Refining leaves out the processes that have alerted, so it needs new ones.
systemctl restart nginx
sed '1i refine_margin = "1s"' /etc/anrad/nginx.toml >refine.toml
load 25
anrad refine ./refine.toml -o /out/refined.anrad

systemctl start anrad-learn@nginx.timer
apt-get purge -y anrad-agent
mark purged
{
    systemctl list-units --no-legend --state=active,activating,failed 'anrad*'
    find /usr /etc/systemd /etc/sysusers.d /etc/tmpfiles.d -name '*anrad*' 2>/dev/null || true
} >/out/left
