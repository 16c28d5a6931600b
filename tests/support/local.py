"""Ports, waiting and child processes, all on loopback."""

import random
import socket
import subprocess
import time
import urllib.request

_ports = random.SystemRandom()
_given = set()
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """Below the range of outgoing connections, so none takes it while its server starts or restarts."""
    while True:
        port = _ports.randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _given:
            _given.add(port)
            return port


def get(url, timeout=10):
    with _direct.open(url, timeout=timeout) as reply:
        return reply.read().decode()


def eventually(attempt, seconds=60):
    """Calls `attempt` until it gives something true, and returns that. Failed asserts and I/O are false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := attempt():
                return result
            raise AssertionError(f"still {result!r} after {seconds} s")
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.1)


class Process:
    """A child that can be stopped and started again. All its lives write to one log file."""

    def __init__(self, command, log_path, env=None):
        self.command, self.log_path, self.env = [str(part) for part in command], log_path, env
        self.popen = None

    def start(self):
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env
            )
        return self

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_until(self, attempt, seconds=60):
        """As `eventually`, but it gives up if the process ends, and a failure shows the log."""

        def while_alive():
            if self.popen.poll() is not None:
                raise RuntimeError(f"it exited with {self.popen.returncode}")
            return attempt()

        try:
            return eventually(while_alive, seconds)
        except (AssertionError, OSError, RuntimeError) as error:
            raise AssertionError(f"{error}\n{self.log_path} ends:\n{self.log[-3000:]}") from error

    def stop(self, seconds=60):
        """SIGTERM. Gives the exit code."""
        self.popen.terminate()
        try:
            return self.popen.wait(seconds)
        finally:
            self.kill()

    def kill(self):
        if self.popen:
            self.popen.kill()
            self.popen.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
