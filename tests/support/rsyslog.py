"""A real rsyslogd on loopback, which writes each message's parsed fields as a line of JSON."""

import glob
import socket
import subprocess

from support.commands import program, require
from support.live import records_in, wait_for

FIELDS = {
    "severity": "syslogseverity-text",
    "facility": "syslogfacility-text",
    "version": "protocol-version",
    "app": "programname",
    "msgid": "msgid",
    "data": "structured-data",
    "msg": "msg",
}
INPUTS = {
    "udp": 'module(load="imudp") input(type="imudp" address="127.0.0.1" port="PORT")',
    "tcp": 'module(load="imtcp") input(type="imtcp" address="127.0.0.1" port="PORT")',
    "tls": (
        'global(DefaultNetstreamDriverCAFile="FOLDER/cert.pem" '
        'DefaultNetstreamDriverCertFile="FOLDER/cert.pem" '
        'DefaultNetstreamDriverKeyFile="FOLDER/key.pem") '
        'module(load="imtcp" StreamDriver.Name="gtls" StreamDriver.Mode="1" '
        'StreamDriver.AuthMode="anon") input(type="imtcp" address="127.0.0.1" port="PORT")'
    ),
    "unix": "",
}


def make_certificate(folder, name="IP:127.0.0.1"):
    folder.mkdir(exist_ok=True)
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=collector"
    outputs = "-keyout", folder / "key.pem", "-out", folder / "cert.pem"
    command = [program("openssl"), *request.split(), "-addext", f"subjectAltName={name}", *outputs]
    subprocess.run(command, check=True, capture_output=True)
    return str(folder / "cert.pem")


class Rsyslog:
    def __init__(self, folder, scheme):
        modules = (glob.glob(f"/usr/lib*/{part}rsyslog/lmnsd_gtls.so") for part in ("", "*/"))
        require(scheme != "tls" or any(modules), "rsyslog-gnutls")
        self.folder, self.process = folder, None
        self.certificate = make_certificate(folder)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"unix://{folder}/socket" if scheme == "unix" else f"{scheme}://127.0.0.1:{port}"
        fields = " ".join(
            f'property(outname="{key}" name="{name}" format="jsonf")'
            for key, name in FIELDS.items()
        )
        config = f"""
            {INPUTS[scheme]}
            module(load="imuxsock" SysSock.Use="off") input(type="imuxsock" Socket="FOLDER/socket")
            template(name="fields" type="list" option.jsonf="on") {{ {fields} }}
            action(type="omfile" file="FOLDER/received" template="fields")
        """
        (folder / "conf").write_text(
            config.replace("FOLDER", str(folder)).replace("PORT", str(port))
        )

    def start(self):
        (self.folder / "pid").unlink(missing_ok=True)
        command = [program("rsyslogd"), "-n", "-f", self.folder / "conf", "-i", self.folder / "pid"]
        self.process = subprocess.Popen(command)
        wait_for((self.folder / "pid").exists, "rsyslogd")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def received(self):
        return [
            record
            for record in records_in(self.folder / "received", dict)
            if record["app"] == "anrad"
        ]
