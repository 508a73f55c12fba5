"""Checks the router's Standard Webhooks signatures."""

import base64
import hmac
import re
import time
from collections.abc import Mapping

from agent_reach._envelope import Envelope
from agent_reach._errors import SignatureError
from agent_reach._json import decode_object

# The standard's libraries allow this much between the sender's clock and the receiver's.
_TOLERANCE_SECONDS = 300


def verify_notice(secret: str, headers: Mapping[str, str], body: bytes) -> Envelope:
    """Return the notice that came to a `reply_to`, or raise SignatureError.

    `secret` is the signing secret of the key that sent the request. `body` must be the bytes as
    they came, since JSON that was parsed and written again has another signature.
    """
    verify(secret, headers, body, now=time.time())
    return Envelope.from_dict(decode_object(body))


def verify(secret: str, headers: Mapping[str, str], body: bytes, *, now: float) -> None:
    key = _key_of(secret)
    by_name = {name.lower(): value for name, value in headers.items()}
    message_id = by_name.get("webhook-id")
    timestamp = by_name.get("webhook-timestamp")
    signatures = by_name.get("webhook-signature")
    if not (message_id and timestamp and signatures):
        raise SignatureError("a webhook-id, webhook-timestamp or webhook-signature is missing")
    if not re.fullmatch(r"[0-9]{1,18}", timestamp):
        raise SignatureError("the webhook-timestamp is not a number of seconds")
    if abs(now - int(timestamp)) > _TOLERANCE_SECONDS:
        raise SignatureError("the webhook-timestamp is over five minutes from this clock")

    signed = f"{message_id}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    # During a rotation there is a signature for each secret.
    if not any(hmac.compare_digest(expected, given) for given in signatures.encode().split()):
        raise SignatureError("no signature matches")


def _key_of(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.strip().removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not key:  # Anyone could sign with an empty key.
        raise SignatureError(
            'the signing secret must be "whsec_" and base64, as the router gave it'
        )
    return key
