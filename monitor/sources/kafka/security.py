"""TLS and credentials, for either client, and what their failures mean."""

import re
import ssl
from collections.abc import Iterable
from typing import Any

from monitor.config.kafka import Kafka, Tls
from monitor.config.secrets import conceal, redact, reveal
from monitor.errors import ConfigError
from monitor.sources.kafka.client import KafkaProblem

# What either library says, and what it means. The first that matches speaks.
_MEANINGS = {
    r"hostname mismatch|IP address mismatch": (
        "the broker's certificate is for another host name. Use the name that it was issued for."
    ),
    r"certificate.verify.failed": (
        "the broker's certificate could not be verified. Check kafka.tls.ca_file and the broker's host name."
    ),
    r"alert.(certificate.required|bad.certificate|unknown.ca|certificate.unknown|certificate.expired)": (
        "the broker refused the monitor's certificate, or wants one. Check kafka.tls.cert_file."
    ),
    r"Unsupported.?Sasl.?Mechanism|IllegalSaslState|not valid (in|given the) current SASL": (
        "the broker does not offer this SASL mechanism on this port. Check kafka.sasl.mechanism."
    ),
    r"SaslAuthenticationFailed|Authentication failed|SASL authentication error|invalid_token": (
        "authentication failed: the user name, password or token is wrong. Check kafka.sasl."
    ),
    r"refused|resolve|DNS|unreachable": "no broker answers. Check kafka.bootstrap_servers and the network.",
    r"SSL|handshake|disconnect|reset|closed|Invalid (response size|frame)": (
        "the broker ended the connection. Check that kafka.tls (with any client certificate) "
        "and kafka.sasl are what this port expects."
    ),
}


def explain(config: Kafka, causes: Iterable[object]) -> KafkaProblem:
    said = [" ".join(redact(str(cause)).split()) for cause in causes]
    matches = (
        (meaning, text)
        for pattern, meaning in _MEANINGS.items()
        for text in said
        if re.search(pattern, text, re.IGNORECASE)
    )
    otherwise = "the request failed. Check the brokers, and that their advertised addresses can be reached."
    meaning, text = next(matches, (otherwise, said[-1]))
    return KafkaProblem(f"Kafka at {config.servers}: {meaning} The client said: {text[:400]}")


def protocol(config: Kafka) -> str:
    return ("SASL_" if config.sasl else "") + ("SSL" if config.encryption else "PLAINTEXT")


def user_options(config: Kafka, separator: str) -> dict[str, Any]:
    """`options`, with the client's own separator in each name."""
    for key, value in config.options.items():
        if re.search(r"password|secret|key.pem|jaas|proxy", key):
            conceal(str(value))
    return {re.sub(r"[._]", separator, key): value for key, value in config.options.items()}


def tls_context(tls: Tls) -> ssl.SSLContext:
    """Made for each new client, so that renewed certificates are picked up."""
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        cause = f"cannot read a certificate from {tls.ca_file} ({error.strerror})"
        raise ConfigError(f"kafka.tls.ca_file: {cause}. Give a PEM file.") from None
    context.check_hostname = tls.check_hostname
    if tls.cert_file:
        try:  # With no password at all, OpenSSL would ask the terminal for one.
            password = reveal(tls.key_password) if tls.key_password else ""
            context.load_cert_chain(tls.cert_file, tls.key_file, lambda: password)
        except OSError as error:
            fix = "Both must be PEM files that belong together, and key_password must open the key."
            cause = f"cannot use {tls.cert_file} with its key ({error.strerror})"
            raise ConfigError(f"kafka.tls.cert_file: {cause}. {fix}") from None
    return context
