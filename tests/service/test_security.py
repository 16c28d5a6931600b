import base64
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from confluent_kafka.admin import AclBinding

from monitor.config.kafka import Kafka, Sasl
from monitor.config.secrets import redact
from monitor.errors import MonitorError
from monitor.sources.kafka.client import KafkaProblem
from monitor.sources.kafka.sample import read_sample
from monitor.sources.kafka.tokens import Tokens
from tests.service.helpers import model, problem, reaches, send_pairs
from tests.support.apache_kafka import PASSWORD, USER
from tests.support.broker import Broker
from tests.support.certificates import Authority
from tests.support.local import free_port

WRONG = "wrong-horse-1234"


@pytest.fixture(scope="module")
def topic(secured):
    broker = Broker(secured.servers)
    broker.produce(name := broker.topic(partitions=1), [b"hello"])
    return name


def outcome(topic, client, servers, **settings):
    config = Kafka.model_validate({"bootstrap_servers": servers, "client": client, **settings})
    try:
        return read_sample(config, [topic], 1)[topic].values
    except MonitorError as error:
        return str(error)


def login(mechanism, password):
    return {"mechanism": mechanism, "username": USER, "password": password}


def unsigned_token():
    parts = {"alg": "none"}, {"sub": USER, "iat": time.time(), "exp": time.time() + 3600}
    return "".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts)


def test_every_way_in(secured, topic, client_name, tmp_path):
    tls, (certificate, key) = (
        {"ca_file": secured.authority.certificate},
        secured.authority.issue("own", PASSWORD),
    )
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    ways = [
        ("TLS", {"tls": tls}),
        ("MTLS", {"tls": tls | {"cert_file": certificate, "key_file": key, "key_password": PASSWORD}}),
        ("SASL", {"tls": False, "sasl": login("PLAIN", PASSWORD)}),
        ("SASLTLS", {"tls": tls, "sasl": login("SCRAM-SHA-256", PASSWORD)}),
        ("SASLTLS", {"tls": tls, "sasl": login("SCRAM-SHA-512", {"file": tmp_path / "password"})}),
        ("SASLTLS", {"tls": tls, "sasl": {"mechanism": "OAUTHBEARER", "token": unsigned_token()}}),
    ]
    found = [outcome(topic, client_name, secured.addresses[listener], **way) for listener, way in ways]
    assert found == [[b"hello"]] * len(ways)


def test_what_is_wrong_is_named_and_no_secret_is(secured, topic, client_name, tmp_path):
    tls, stranger, at = {"ca_file": secured.authority.certificate}, Authority(tmp_path), secured.addresses
    certificate, key = stranger.issue("own")
    locked = dict(zip(("cert_file", "key_file"), stranger.issue("locked", PASSWORD), strict=True))
    cases = [
        ("password or token is wrong", at["SASLTLS"], {"tls": tls, "sasl": login("PLAIN", WRONG)}),
        ("password or token is wrong", at["SASLTLS"], {"tls": tls, "sasl": login("SCRAM-SHA-512", WRONG)}),
        ("could not be verified", at["TLS"], {"tls": {"ca_file": stranger.certificate}}),
        ("certificate", at["MTLS"], {"tls": tls | {"cert_file": certificate, "key_file": key}}),
        ("key_password must open", at["MTLS"], {"tls": tls | locked | {"key_password": WRONG}}),
        ("no broker answers", f"127.0.0.1:{free_port()}", {}),
    ]
    # Each waits out a timeout. kafka-python tells causes through one logger, so its cases take turns.
    workers, options = (
        (1, {"bootstrap_timeout_ms": 2000}) if client_name == "kafka-python" else (len(cases), {})
    )
    with ThreadPoolExecutor(workers) as pool:
        messages = list(pool.map(lambda c: outcome(topic, client_name, c[1], options=options, **c[2]), cases))
    for (expected, _, _), message in zip(cases, messages, strict=True):
        assert expected in message.partition("The client said")[0], message
        assert WRONG not in message


def test_a_topic_that_may_not_be_read_holds_up_no_other(secured, client_name, service):
    broker = Broker(secured.servers)
    closed, *free = (broker.topic(partitions=1) for _ in range(3))
    describe_only = AclBinding("TOPIC", closed, "LITERAL", f"User:{USER}", "*", "DESCRIBE", "ALLOW")
    broker.admin.create_acls([describe_only])[describe_only].result()
    broker.produce(closed, [b"{}"])
    kafka = {"bootstrap_servers": secured.addresses["SASL"], "tls": False, "sasl": login("PLAIN", PASSWORD)}
    models = [model(closed, closed, "closed"), model(*free)]
    with service({"kafka": kafka | {"client": client_name}, "models": models}) as running:
        assert f"may not use the topic {closed}" in problem(running, "topic")
        send_pairs(broker, free, range(5))
        reaches(running, "model_pairs", 5)


def test_a_token_is_obtained_once_and_concealed():
    asked = []

    class Issuer(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            right = base64.b64decode(self.headers["Authorization"][6:]).decode() == f"me:{PASSWORD}"
            self.send_response(200 if right else 401)
            self.end_headers()
            self.wfile.write(b'{"access_token": "issued-token", "expires_in": 600}')

    with HTTPServer(("127.0.0.1", 0), Issuer) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        sasl = {"mechanism": "OAUTHBEARER", "token_url": url, "client_id": "me", "scope": "kafka"}
        tokens = Tokens(Sasl(**sasl, client_secret=PASSWORD))
        assert [tokens.get().text, tokens.get().text] == ["issued-token"] * 2
        assert asked == [{"grant_type": ["client_credentials"], "scope": ["kafka"]}]
        with pytest.raises(KafkaProblem, match="HTTP 401"):
            Tokens(Sasl(**sasl, client_secret=WRONG)).get()
        server.shutdown()
    assert redact("got issued-token") == "got ***"


def test_the_msk_token_is_a_signed_connect_url(monkeypatch, tmp_path):
    made_up = {"AWS_ACCESS_KEY_ID": "AKIDMADEUP", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
    files = dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), str(tmp_path / "none"))
    for name, given in (made_up | files | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, given)
    token = Tokens(Sasl(mechanism="AWS_MSK_IAM", region="eu-west-1")).get().text
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    query = {name: given for name, [given] in parse_qs(url.query).items()}
    assert (url.netloc, query["Action"]) == ("kafka.eu-west-1.amazonaws.com", "kafka-cluster:Connect")
    assert query["X-Amz-Credential"].startswith("AKIDMADEUP/")
    assert query["X-Amz-Credential"].endswith("/eu-west-1/kafka-cluster/aws4_request")
    assert len(query["X-Amz-Signature"]) == 64
