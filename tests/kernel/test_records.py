from pathlib import Path
from typing import Literal

import attrs
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocontext import Op
from autocontext.records import dumps, loads, schema_of, structure, unstructure


@attrs.frozen
class Record:
    text: str = ""
    whole: int = 0
    real: float | None = None
    flag: bool = False
    words: tuple[str, ...] = ()
    side: Literal["left", "right"] = "left"
    path: Path | None = None


@pytest.mark.parametrize(
    "data",
    [
        {"text": None},
        {"whole": 2.9},
        {"whole": True},
        {"real": float("nan")},
        {"flag": "false"},
        {"words": "abc"},
        {"words": [1]},
        {"side": "up"},
        {"unknown": 1},
    ],
)
def test_nothing_is_coerced_and_the_field_is_named(data):
    with pytest.raises(ValueError, match=next(iter(data))):
        structure(data, Record)


@given(st.builds(Record, st.text(), st.integers(), st.floats(-1e9, 1e9), st.booleans(), st.lists(st.text()).map(tuple)))
def test_a_record_survives_json_and_fits_its_schema(record):
    assert loads(dumps(record), Record) == record
    jsonschema.validate(unstructure(record), schema_of(Record))


def test_every_operation_has_valid_schemas_and_described_parameters(kit):
    app = kit.app()
    for name in app.plugins.offers("operations", Op):
        operation = app.operation(name)
        jsonschema.Draft202012Validator.check_schema(schema_of(operation.result))
        jsonschema.Draft202012Validator.check_schema(schema_of(operation.params))
        assert all(part["description"] for part in schema_of(operation.params)["properties"].values())
        assert not operation.op.command or kit.run(*name.split(), "--help").exit_code == 0
