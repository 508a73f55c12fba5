"""Says where the router and the mock listen, and calls the router."""

import json
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

ROUTER = urlsplit("http://127.0.0.1:8000")
MOCK = urlsplit("http://127.0.0.1:8001")
KEY = "the-admin-key-of-schemathesis"


def call(method: str, path: str, body: object = None) -> dict[str, object]:
    """Makes a request as the admin, and gives the JSON of its answer."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    with urlopen(Request(ROUTER.geturl() + path, data, headers, method=method)) as response:
        return dict(json.load(response))
