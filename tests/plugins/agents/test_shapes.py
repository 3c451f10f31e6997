import dataclasses
import typing
from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID

import attrs
import pydantic
import pytest
from jsonschema import validate

from autocontext.agents import ActionCall, create_agent, define_action
from autocontext.agents.actions import as_text
from autocontext.agents.shapes import shape_of
from autocontext.errors import InputError
from autocontext.providers.schemas import is_strict, without_bounds


@attrs.frozen
class Line:
    quantity: Annotated[int, "In units."]
    note: str | int | None = None


@dataclasses.dataclass
class Order:
    lines: list[Line]
    tags: list[str] = dataclasses.field(default_factory=list)


class Address(TypedDict):
    town: str
    floor: NotRequired[int]


class Customer(pydantic.BaseModel):
    age: int = pydantic.Field(ge=0, description="In years.")
    home: Address | None = None


class Visit(pydantic.BaseModel, strict=True):
    day: date = pydantic.Field(validation_alias="when")


class Tree(pydantic.BaseModel):
    children: list[Tree]


@attrs.frozen
class Step:
    children: list[Step]


@attrs.frozen
class Box[T]:
    held: T


type Word = Annotated[str, "A word."]
type Nested = int | list[Nested]


def taking(kind):
    def tool(value): ...

    tool.__annotations__ = {"value": kind}
    return define_action(tool)


@pytest.mark.parametrize(
    ("kind", "sent", "received", "wrong"),
    [
        (float | int, 2, 2, "2"),
        (str | list[str], ["a"], ["a"], [1]),
        (int | Literal["all"], "all", "all", "some"),
        (dict[str, int | str], {"a": 1, "b": "c"}, {"a": 1, "b": "c"}, {"a": None}),
        (Line | Order, {"lines": []}, Order([]), {"other": 1}),
        (Order, {"lines": [{"quantity": 1, "note": None}]}, Order([Line(1)]), {"lines": [{"quantity": "1"}]}),
        (Address, {"town": "Ely"}, {"town": "Ely"}, {"floor": 1}),
        (list[Customer], [{"age": 3}], [Customer(age=3)], [{"age": -1}]),
        (tuple[int, str], [1, "a"], (1, "a"), [1]),
        (dict[typing.Any, int], {"a": 1}, {"a": 1}, {"a": "1"}),
        (Visit, {"when": "2027-01-08"}, Visit(when=date(2027, 1, 8)), {"day": "2027-01-08"}),
        (set[str], ["a"], {"a"}, "abc"),
        (Sequence[Word], ["a"], ["a"], "abc"),
        (Word | None, "a", "a", 1),
        (date, "2027-01-08", date(2027, 1, 8), "Friday"),
        (datetime, "2027-01-08T10:00:00", datetime(2027, 1, 8, 10), 5),
    ],
)
def test_what_fits_the_schema_arrives_as_its_type(kind, sent, received, wrong):
    action = taking(kind)
    validate({"value": sent}, action.parameters)
    found = action.bind(ActionCall("tool", {"value": sent}))["value"]
    assert (found, type(found)) == (received, type(received))
    with pytest.raises(ValueError, match="value"):
        action.bind(ActionCall("tool", {"value": wrong}))


def test_descriptions_and_defaults_are_found_at_any_depth():
    order, customer = (taking(kind).parameters["properties"]["value"] for kind in (Order, Customer))
    assert order["properties"]["lines"]["items"]["properties"]["quantity"]["description"] == "In units."
    assert customer["properties"]["age"]["description"] == "In years."
    assert (order["required"], customer["required"]) == (["lines"], ["age"])


@pytest.mark.parametrize("kind", [Step, Nested, Box[int], Tree, typing.List, dict[int, str]])  # noqa: UP006
def test_what_json_cannot_carry_is_refused_before_any_call(kind):
    with pytest.raises(InputError, match="Cannot describe"):
        taking(kind)
    with create_agent(llm="deterministic") as agent, pytest.raises(InputError, match="output"):
        agent.send("Plan.", output=kind)


@pytest.mark.parametrize("kind", [Order, Customer])
def test_an_output_may_be_a_dataclass_or_a_pydantic_model(kind):
    with create_agent(llm="deterministic") as agent:
        assert isinstance(agent.send("Describe one.", output=kind).output, kind)


def test_a_model_is_told_its_bounds_and_what_broke_them_and_gets_json_back():
    def older(customer: Customer) -> list[Customer]:
        return [Customer(age=customer.age + 1)]

    assert define_action(older).parameters["properties"]["customer"]["properties"]["age"]["minimum"] == 0
    with create_agent(llm="deterministic", actions=[older]) as agent:
        good, bad = (agent.invoke("older", {"customer": {"age": age}}).result().text for age in (1, -1))
    assert (good, "age: Input should be greater" in bad) == ('[{"age": 2, "home": null}]', True)


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: int = pydantic.Field(ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]


class Home(pydantic.BaseModel):
    pet: Cat | Dog = pydantic.Field(discriminator="kind")
    discriminator: tuple[str, ...] = pydantic.Field(min_length=2)


def test_a_pydantic_schema_is_one_that_the_hosted_apis_take():
    sent = without_bounds(shape_of(Home))
    assert (is_strict(sent), list(sent["properties"])) == (True, ["pet", "discriminator"])
    assert [word for word in ("$ref", "$defs", "oneOf", "minimum", "minItems") if word in str(sent)] == []


class Booking(pydantic.BaseModel):
    kind: Literal["booking"]
    id: UUID
    at: datetime
    guests: int = pydantic.Field(ge=2)
    nights: int = pydantic.Field(gt=3)
    seat: tuple[str, int]
    pet: Cat | Dog = pydantic.Field(discriminator="kind", description="Who comes along.")


@attrs.frozen
class Stay:
    day: date
    size: tuple[int, int]


@pytest.mark.parametrize("kind", [Booking, Stay])
def test_the_stand_in_fills_an_output_that_has_formats_and_bounds(kind):
    with create_agent(llm="deterministic") as agent:
        assert isinstance(agent.send("Book it", output=kind).output, kind)


def test_a_union_keeps_its_description():
    assert shape_of(Booking)["properties"]["pet"]["description"] == "Who comes along."


def test_a_field_that_json_cannot_carry_is_refused_in_our_words():
    class Odd(pydantic.BaseModel, arbitrary_types_allowed=True):
        span: range

    with create_agent(llm="deterministic") as agent, pytest.raises(InputError, match="Cannot describe the output: Odd"):
        agent.send("Go", output=Odd)


def test_a_set_reaches_the_model_as_a_list_in_a_steady_order():
    assert as_text({"tags": {"b", "c", "a"}, "ids": frozenset((2, 1))}) == '{"tags": ["a", "b", "c"], "ids": [1, 2]}'
