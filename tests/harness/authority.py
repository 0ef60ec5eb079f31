"""A throwaway certificate authority."""
import itertools

from .ports import HOST
from .process import run

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]


class Authority:
    def __init__(self, directory, name="authority"):
        self._stem = directory / name
        self._serials = itertools.count()
        self.certificate, self._key = f"{self._stem}.pem", f"{self._stem}.key"
        run(["openssl", "req", "-x509", *NEW_KEY, "-days", 2, "-subj", f"/CN={name}", "-out", self.certificate,
             "-keyout", self._key])

    def issue(self, common_name, *alternative_names):
        """The paths of a certificate and its key. An alternative name is like "DNS:db" or "IP:127.0.0.1"."""
        stem = f"{self._stem}-{next(self._serials)}"
        names = ["-addext", "subjectAltName=" + ",".join(alternative_names)] if alternative_names else []
        run(["openssl", "req", "-x509", *NEW_KEY, "-days", 2, "-subj", f"/CN={common_name}", *names,
             "-addext", "basicConstraints=CA:FALSE", "-CA", self.certificate, "-CAkey", self._key,
             "-out", f"{stem}.pem", "-keyout", f"{stem}.key"])
        return f"{stem}.pem", f"{stem}.key"

    def server_options(self):
        """For a mysqld that is known as its loopback address and as db.test."""
        certificate, key = self.issue("server", f"IP:{HOST}", "DNS:db.test")
        return [f"--ssl-ca={self.certificate}", f"--ssl-cert={certificate}", f"--ssl-key={key}"]
