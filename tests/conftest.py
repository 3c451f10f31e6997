import pytest
from hypothesis import settings

from tests.server import Server
from tests.stage import Stage

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def stage(kit, server):
    with Stage(server) as made:
        yield made


@pytest.fixture
def gateways(kit, server):
    from tests.gateways import Gateways

    with Gateways(kit, server) as made:
        yield made
