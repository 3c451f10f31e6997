from types import SimpleNamespace

import httpx
import pytest

from tests.servers import announced


@pytest.fixture
def served(kit):
    """`autoctx serve`, in a process of its own."""
    with (
        announced("serve", "--port", "0", "--json") as said,
        httpx.Client(base_url=said["url"], headers={"authorization": f"Bearer {said['token']}"}, timeout=30) as http,
    ):
        yield SimpleNamespace(**said, http=http, events=f"ws{said['url'][4:]}/ws/events?token={said['token']}")
