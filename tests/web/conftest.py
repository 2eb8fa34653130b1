import contextlib
import functools

import httpx
import pytest

from support.processes import serving

TOKEN = "a-token-for-the-tests"


@pytest.fixture
def api(fleet):
    """A function that starts `serve` and returns a client for it, so that a test can configure the fleet first."""
    with contextlib.ExitStack() as stack:

        def start():
            fleet.env["JAZZ_API_TOKEN"] = TOKEN
            headers = {"Authorization": f"Bearer {TOKEN}"}
            return stack.enter_context(httpx.Client(base_url=serving(fleet, "serve"), headers=headers, timeout=60))

        yield start


@pytest.fixture
def as_tenant(fleet, api):
    """A function that returns a client with a new token. Its first call starts `serve`."""
    with contextlib.ExitStack() as stack:
        operator = functools.cache(api)

        def connect(tenant="acme", **terms):
            headers = {"Authorization": f"Bearer {fleet.client.tenant(tenant).create_token(**terms).secret}"}
            return stack.enter_context(httpx.Client(base_url=operator().base_url, headers=headers, timeout=60))

        connect.operator = operator
        yield connect
