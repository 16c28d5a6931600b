"""What a test does when something outside the project is missing."""

import shutil

import pytest

_HOW = {
    "prometheus": "apt-get install prometheus",
    "promtool": "apt-get install prometheus",
    "prometheus-alertmanager": "apt-get install prometheus-alertmanager",
    "amtool": "apt-get install prometheus-alertmanager",
    "chromium": "apt-get install chromium",
    "openssl": "apt-get install openssl",
    "helm": "micromamba install -c conda-forge kubernetes-helm",
    "docker-compose": "micromamba install -c conda-forge docker-compose",
}
_ALSO_NAMED = {"prometheus-alertmanager": "alertmanager", "chromium": "chromium-browser"}


def program(name):
    """The program's path. Without it the test skips, which under CI=true is a failure."""
    found = shutil.which(name) or shutil.which(_ALSO_NAMED.get(name, name))
    if not found:
        pytest.skip(f"{name} is not on PATH. Get it with: {_HOW[name]}")
    return found
