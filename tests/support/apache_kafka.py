"""Apache Kafka in KRaft mode on the local Java, from jars that Maven resolves.

python -m tests.support.apache_kafka     # Starts one broker, prints its address, and waits for Ctrl-C.
"""

import base64
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.certificates import Authority
from tests.support.local import Process, free_port

POM = Path(__file__).with_name("kafka-pom.xml")
USER, PASSWORD = "monitor", "correct-horse-7391"
SECURE_LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}

_LOGGING = """
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %m%n
"""
_LOGIN = "org.apache.kafka.common.security"


def _cached_jars():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "model-monitor"
    return folder / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"


@cache
def unavailable():
    """Why Apache Kafka cannot run on this machine, or None."""
    version = None
    if shutil.which("java"):
        said = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', said)
    if not version or int(version[1]) < 17:
        return "it needs Java 17 or later (apt-get install openjdk-17-jre-headless)"
    if not (_cached_jars().exists() or shutil.which("mvn")):
        return "it needs Maven to fetch its jars (apt-get install maven)"
    return None


def jars():
    if not (folder := _cached_jars()).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={scratch}/jars"]
            subprocess.run(["mvn", "-q", "-B", "-f", shutil.copy(POM, scratch), goal, *options], check=True)
            with suppress(OSError):  # Another process got there first.
                Path(scratch, "jars").rename(folder)
    return folder


class ApacheKafka:
    """A cluster of one's own. Each of `nodes` is a `Process`: stop, kill and start it, then call `wait`.

    With `secure`, `addresses` has the listeners of SECURE_LISTENERS too. They take USER and PASSWORD by
    PLAIN or SCRAM, and unsigned OAUTHBEARER tokens; MTLS wants a certificate from `authority`.
    """

    def __init__(self, folder, nodes=1, secure=False, heap="384m", properties=None):
        self.folder, self._heap = Path(folder), heap
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "log4j2.properties").write_text(_LOGGING)
        self.authority = Authority(self.folder) if secure else None
        protocols = {"CONTROLLER": "PLAINTEXT", "PLAINTEXT": "PLAINTEXT"} | (
            SECURE_LISTENERS if secure else {}
        )
        listeners = [{name: f"127.0.0.1:{free_port()}" for name in protocols} for _ in range(nodes)]
        self.addresses = {name: ",".join(node[name] for node in listeners) for name in protocols}
        self.servers = self.addresses["PLAINTEXT"]
        shared = _cluster(listeners, protocols) | (self._security() if secure else {}) | (properties or {})
        self._cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        self.nodes = [self._node(i, own, shared) for i, own in enumerate(listeners, 1)]

    def _java(self, *arguments):
        logging = f"-Dlog4j2.configurationFile={self.folder}/log4j2.properties"
        lean = [f"-Xmx{self._heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
        return ["java", *lean, logging, "-cp", f"{jars()}/*", *arguments]

    def _node(self, number, listeners, shared):
        urls = [f"{name}://{address}" for name, address in listeners.items()]
        own = {
            "node.id": number,
            "log.dirs": self.folder / f"data-{number}",
            "listeners": ",".join(urls),
            "advertised.listeners": ",".join(urls),
        }
        path = self.folder / f"node-{number}.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in (shared | own).items()))
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        arguments = ["format", "-t", self._cluster_id, "-c", path, *(users if self.authority else [])]
        done = subprocess.run(self._java("kafka.tools.StorageTool", *arguments), capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()
        return Process(self._java("kafka.Kafka", path), self.folder / f"node-{number}.log")

    def _security(self):
        certificate, key = self.authority.issue("broker")
        keystore = self.folder / "broker.pem"
        keystore.write_text(key.read_text() + certificate.read_text())
        logins = {
            "plain": f'{_LOGIN}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            "scram-sha-256": f"{_LOGIN}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{_LOGIN}.scram.ScramLoginModule required;",
            "oauthbearer": f"{_LOGIN}.oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker";',
        }
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
        } | {
            f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
            for listener in ("sasl", "sasltls")
            for mechanism, login in logins.items()
        }

    def wait(self):
        """Until every node that is running serves clients."""
        running = [node for node in self.nodes if node.popen.poll() is None]
        settings = {"bootstrap.servers": self.servers, "log_level": 0, "reconnect.backoff.max.ms": 200}

        def serving():
            with suppress(KafkaException):
                return len(AdminClient(settings).list_topics(timeout=2).brokers) >= len(running)

        running[0].wait_until(serving, 120)

    def __enter__(self):
        try:
            for node in self.nodes:
                node.start()
            self.wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()


def _cluster(listeners, protocols):
    copies = len(listeners)
    return {
        "process.roles": "broker,controller",
        "controller.quorum.voters": ",".join(f"{i}@{n['CONTROLLER']}" for i, n in enumerate(listeners, 1)),
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "PLAINTEXT",
        "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
        "default.replication.factor": copies,
        "offsets.topic.replication.factor": copies,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": copies,
        "transaction.state.log.min.isr": copies // 2 + 1,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "auto.create.topics.enable": "false",
        "log.retention.ms": -1,  # Tests write events that are years old.
        "log.cleaner.dedupe.buffer.size": 8 * 2**20,
        "log.index.size.max.bytes": 2**20,
    }


def main():
    if why := unavailable():
        sys.exit(f"Apache Kafka cannot run here: {why}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="kafka-") as folder:
        with ApacheKafka(folder, heap="768m") as cluster:
            print(f"KAFKA_BOOTSTRAP_SERVERS={cluster.servers}", flush=True)
            cluster.nodes[0].popen.wait()
        sys.exit(f"The broker ended:\n{cluster.nodes[0].log[-3000:]}")


if __name__ == "__main__":
    main()
