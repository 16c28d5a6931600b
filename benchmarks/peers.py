"""Other tools run in environments of their own, which are made on first use and kept in the user's cache."""

import os
import subprocess
import sys
import venv
from pathlib import Path


def python_with(*requirements):
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = cache / "model-monitor" / "peers" / "+".join(requirements)
    python, done = folder / "bin" / "python", folder / ".installed"
    if not done.exists():
        print(f"installing {', '.join(requirements)}", file=sys.stderr)
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *requirements], check=True
        )
        done.touch()
    return python
