"""Throwaway certificates."""
import itertools

from .ports import HOST
from .process import run


def _new_certificate(stem, common_name, alternative_names, *options):
    """The paths of a certificate and its key. An alternative name is like "DNS:db" or "IP:127.0.0.1"."""
    names = ["-addext", "subjectAltName=" + ",".join(alternative_names)] if alternative_names else []
    run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", 2,
         "-subj", f"/CN={common_name}", *names, *options, "-out", f"{stem}.pem", "-keyout", f"{stem}.key"])
    return f"{stem}.pem", f"{stem}.key"


def make_certificate(directory, name="server", subject=f"IP:{HOST}"):
    """A self-signed one."""
    return _new_certificate(directory / name, name, [subject])


class Authority:
    def __init__(self, directory, name="authority"):
        self._stem = directory / name
        self._serials = itertools.count()
        self.certificate, self._key = _new_certificate(self._stem, name, [])

    def issue(self, common_name, *alternative_names):
        return _new_certificate(f"{self._stem}-{next(self._serials)}", common_name, alternative_names, "-addext",
                                "basicConstraints=CA:FALSE", "-CA", self.certificate, "-CAkey", self._key)

    def server_options(self):
        """For a mysqld that is known as its loopback address and as db.test."""
        certificate, key = self.issue("server", f"IP:{HOST}", "DNS:db.test")
        return [f"--ssl-ca={self.certificate}", f"--ssl-cert={certificate}", f"--ssl-key={key}"]
