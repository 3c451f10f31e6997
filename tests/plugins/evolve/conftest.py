import pytest

from tests.world import jsonl, parcels


@pytest.fixture
def solve(kit):
    """The command line that solves 180 parcels."""
    kit.write("parcels.jsonl", jsonl(parcels(180)))
    return ("solve", "Name the depot.", "--data", "parcels.jsonl", "--name", "depots")
