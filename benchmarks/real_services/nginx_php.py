"""nginx in front of PHP-FPM, in one cgroup."""

import random
import signal
from glob import glob

from .service import HERE, remove_old_files
from .web import WebApplication

NGINX = """
daemon off; user www-data; worker_processes 2; pid {folder}/nginx.pid;
error_log {folder}/logs/error.log;
events {{}}
http {{
  sendfile on; access_log {folder}/logs/access.log;
  client_body_temp_path {folder}/spool; proxy_temp_path {folder}/spool;
  fastcgi_temp_path {folder}/spool; uwsgi_temp_path {folder}/spool; scgi_temp_path {folder}/spool;
  fastcgi_cache_path {folder}/cache levels=1:2 keys_zone=pages:8m max_size=100m inactive=10m;
  fastcgi_cache_key $request_uri; fastcgi_cache_valid 10m;
  include /etc/nginx/fastcgi_params;
  fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
  server {{
    listen 127.0.0.1:{port}; root {folder}/site;
    location ~ ^/(?!missing)[a-z]+$ {{ rewrite ^ /index.php last; }}
    location ~ [.]php$ {{ fastcgi_pass unix:{folder}/php.sock; }}
    location = /news {{
      rewrite ^ /index.php break; fastcgi_cache pages; fastcgi_pass unix:{folder}/php.sock;
    }}
  }}
}}
"""
FPM = """
[global]
error_log = {folder}/logs/php.log
[www]
user = www-data
listen = {folder}/php.sock
listen.owner = www-data
pm = dynamic
pm.max_children = 8
pm.min_spare_servers = 1
pm.max_spare_servers = 3
pm.max_requests = 500
env[PATH] = /usr/bin
php_admin_value[upload_tmp_dir] = {folder}/tmp
php_admin_value[session.save_path] = {folder}/sessions
php_admin_value[session.gc_probability] = 0
"""
FORM = (
    '--part\r\nContent-Disposition: form-data; name="file"; filename="file"\r\n\r\n'
    "{}\r\n--part--\r\n"
)


class NginxPhp(WebApplication):
    name = "nginx-php"
    user, drops_privileges = "www-data", True
    stop_signal = signal.SIGQUIT
    script_name = "thumbs.php"
    stand_ins = (
        "path_traversal",
        "script_in_web_root",
        "request_forgery",
        "spawned_shell",
        "known_program_on_secret",
        "reading_sweep",
    )

    def prepare(self):
        self.make_site()
        self.make_folders("sessions")
        self.write("site/index.php", (HERE / "index.php").read_text())
        self.write("nginx.conf", NGINX.format(folder=self.folder, port=self.port))
        self.write("fpm.conf", FPM.format(folder=self.folder))

    def commands(self):
        return [
            ["nginx", "-e", self.folder / "logs/error.log", "-c", self.folder / "nginx.conf"],
            [max(glob("/usr/sbin/php-fpm*")), "-F", "-y", self.folder / "fpm.conf"],
        ]

    def is_ready(self):
        return super().is_ready() and (self.folder / "php.sock").exists()

    def reload(self):
        nginx, fpm = self.processes
        nginx.send_signal(signal.SIGHUP)
        fpm.send_signal(signal.SIGUSR2)

    def visit_api(self, chance):
        kind = chance.random()
        if kind < 0.3:  # new articles keep the cache growing
            self.get("news", article=chance.randrange(chance.choice([20, 10**6])))
        elif kind < 0.4 and self.day:
            self.get(f"offer-{self.day}.php")
        elif kind < 0.5:
            self.get("api")  # a new visitor, with a new session
        else:
            visitor = random.Random(chance.randrange(50)).randbytes(13).hex()
            self.get("api", headers={"Cookie": f"PHPSESSID={visitor}"})

    def upload(self, name, text):
        headers = {"Content-Type": "multipart/form-data; boundary=part"}
        self.get("upload", FORM.format(text), headers, name=name)

    def deploy(self, day):
        super().deploy(day)
        self.write(f"site/offer-{day}.php", "<?php echo 'new';")
        remove_old_files(self.folder / "sessions")  # as Debian's timer does
