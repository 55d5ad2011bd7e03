"""nginx with docker/nginx.conf, changed only in its name, ports and files."""

import signal
import ssl
import subprocess

from tests.services import Service, free_port, program
from tests.support.installation import ROOT

# Linux answers on all of 127.0.0.0/8, so the proxy and its clients can have addresses of their own.
PROXY_ADDRESS = "127.0.0.2"


class Nginx(Service):
    crash_signal = signal.SIGKILL

    def __init__(self, upstream_port):
        super().__init__()
        self.url, self.plain_port = f"https://127.0.0.1:{self.port}", free_port()
        subject = ["-subj", "/CN=turnout", "-addext", "subjectAltName=IP:127.0.0.1"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
        command = [program("openssl"), "req", "-x509", *subject, *key, "-out", "certificate.pem"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=self.folder / "certificate.pem")

        site = (ROOT / "docker/nginx.conf").read_text()
        for shipped, here in {
            "127.0.0.1:8000": f"127.0.0.1:{upstream_port}",
            "listen 80;": f"listen 127.0.0.1:{self.plain_port};",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "turnout.example.com": "127.0.0.1",
            "/etc/ssl/turnout": self.folder,
            "/var/log/nginx": self.folder,
        }.items():
            assert shipped in site
            site = site.replace(shipped, str(here))
        scratch = "".join(
            f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ {scratch} access_log access.log; proxy_bind {PROXY_ADDRESS};\n{site}}}"
        )

    def command(self):
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"]

    def probe(self):
        return ["test", "-s", self.folder / "nginx.pid"]
