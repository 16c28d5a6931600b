"""A throw-away certificate authority."""

import subprocess


class Authority:
    def __init__(self, folder, name="authority"):
        self.folder = folder
        self.certificate, self._key = self._make(name, "-addext", "keyUsage=critical,keyCertSign")

    def issue(self, name, password=None):
        """The paths of a new certificate for 127.0.0.1, and of its key."""
        signed = ["-CA", self.certificate, "-CAkey", self._key, "-addext", "basicConstraints=CA:FALSE"]
        return self._make(name, *signed, "-addext", "subjectAltName=IP:127.0.0.1", password=password)

    def _make(self, name, *extra, password=None):
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-passout", f"pass:{password}"] if password else ["-nodes"]
        command += ["-subj", f"/CN={name}", "-days", "30", "-out", certificate, "-keyout", key, *extra]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key
