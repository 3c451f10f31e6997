import pytest

from tests.workers import Workers, postgres


@pytest.fixture
def workers(kit, stage):
    stage.configure(kit)
    with Workers(kit) as made:
        yield made


@pytest.fixture
def shared(kit):
    with postgres() as server:
        kit.setenv(AUTOCONTEXT_QUEUE_URL=server.url)
        yield server
