"""Bearer tokens for OAUTHBEARER: from a secret, from an OAuth server, or signed for AWS MSK."""

import base64
import os
import time
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

import urllib3

from monitor.config.kafka import Sasl
from monitor.config.secrets import conceal, reveal
from monitor.errors import ConfigError
from monitor.sources.kafka.client import TIMEOUT, KafkaProblem

MECHANISMS = ("OAUTHBEARER", "AWS_MSK_IAM")
_MSK_SECONDS = 900


class Token(NamedTuple):
    text: str
    expires: float  # Seconds since 1970.


class Tokens:
    def __init__(self, sasl: Sasl) -> None:
        self._sasl = sasl
        self._token, self._renew_at = Token("", 0), 0.0

    def get(self) -> Token:
        if self._sasl.token:  # Its file may be replaced at any time.
            return Token(reveal(self._sasl.token), time.time() + 60)
        if (now := time.time()) >= self._renew_at:
            text, seconds = (_sign_for_msk if self._sasl.mechanism == "AWS_MSK_IAM" else _request)(self._sasl)
            self._token, self._renew_at = Token(conceal(text), now + seconds), now + seconds / 2
        return self._token


def _request(sasl: Sasl) -> tuple[str, float]:
    """The client credentials grant of RFC 6749."""
    assert sasl.token_url and sasl.client_id and sasl.client_secret
    login = f"{quote_plus(sasl.client_id)}:{quote_plus(reveal(sasl.client_secret))}"
    form = {"grant_type": "client_credentials"} | ({"scope": sasl.scope} if sasl.scope else {})
    headers = urllib3.make_headers(basic_auth=login) | {"Content-Type": "application/x-www-form-urlencoded"}
    try:
        reply = urllib3.request(
            "POST", sasl.token_url, body=urlencode(form), headers=headers, timeout=TIMEOUT, retries=False
        )
        if reply.status != 200:
            fix = "Check kafka.sasl.client_id, client_secret and scope."
            raise KafkaProblem(f"kafka.sasl.token_url refused to give a token (HTTP {reply.status}). {fix}")
        answer = reply.json()
        return str(answer["access_token"]), float(answer.get("expires_in", 300))
    except (urllib3.exceptions.HTTPError, ValueError, KeyError, TypeError) as error:
        cause = type(error).__name__  # Its text may quote the URL or the answer.
        raise KafkaProblem(f"kafka.sasl.token_url gave no token ({cause}). Check the URL.") from None


def _sign_for_msk(sasl: Sasl) -> tuple[str, float]:
    """MSK takes a presigned kafka-cluster:Connect URL as a bearer token."""
    try:
        from botocore.auth import SigV4QueryAuth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session
    except ImportError:
        raise ConfigError("AWS_MSK_IAM needs botocore. Install model-monitor with its `msk` extra.") from None
    try:
        session = Session()
        region = sasl.region or os.environ.get("AWS_REGION") or session.get_config_variable("region")
        if not region:
            raise ConfigError("kafka.sasl.region: is missing, and the AWS environment names none. Add it.")
        if (found := session.get_credentials()) is None:
            raise KafkaProblem("AWS_MSK_IAM found no AWS credentials. Give the monitor a role or keys.")
        credentials = found.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise KafkaProblem(f"AWS_MSK_IAM could not obtain AWS credentials: {error}") from None
    conceal(credentials.secret_key)
    conceal(credentials.token or "")
    action = {"Action": "kafka-cluster:Connect"}
    request = AWSRequest("GET", f"https://kafka.{region}.amazonaws.com/", params=action)
    SigV4QueryAuth(credentials, "kafka-cluster", region, expires=_MSK_SECONDS).add_auth(request)
    url = f"{request.url}&User-Agent=model-monitor"
    return base64.urlsafe_b64encode(url.encode()).decode().rstrip("="), _MSK_SECONDS
