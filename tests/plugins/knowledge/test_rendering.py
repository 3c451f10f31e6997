import json

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autocontext.context import Edit, Item
from autocontext.errors import InputError
from autocontext.knowledge import Bundle, Prompt, Task, load, static_prompt

LESSON = Item("l", "lesson", "Mind {text}.")
POOL = [
    Item(f"e{number}", "example", answer, inputs={"text": text}, retrieved=True)
    for number, (text, answer) in enumerate([("red apple", "fruit"), ("red bus", "vehicle"), ("oak", "tree")])
]
NEAREST = Item("nearest_examples", "parameter", "2")


def bundle(prompt, *items, columns=("text",)):
    context = Prompt.parse(prompt).context(columns).edited(Edit("", items))
    return Bundle(Task("name", "Goal", columns, "label", "exact"), 100, None, context.items)


def said(messages):
    return [(message["role"], message["content"]) for message in messages]


def test_a_plain_prompt_is_the_system_message():
    assert said(bundle('Reply as {"a": 1}.').messages("x")) == [("system", 'Reply as {"a": 1}.'), ("user", "x")]


@given(st.text().map(str.strip), st.text().map(str.strip))
def test_a_template_is_sent_as_written_and_values_stay_text(subject, body):
    made = bundle("Sort \\{this}.\n\nSubject: {Subject}\nBody: {{ mail body }}", columns=("subject", "mail_body"))
    messages = made.messages({"subject": subject + "{mail_body}", "Mail body": body})
    assert said(messages) == [("user", f"Sort {{this}}.\n\nSubject: {subject}{{mail_body}}\nBody: {body}")]


def test_chat_messages_keep_their_turns():
    chat = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Yes?"), ("user", "Sort {input}")]
    made = bundle(json.dumps([{"role": role, "content": content} for role, content in chat]))
    assert said(made.messages("x")) == [*chat[:3], ("user", "Sort x")]


def test_a_column_that_the_template_leaves_out_is_still_shown():
    assert said(bundle("Sort {a}", columns=("a", "b")).messages({"a": "1", "b": "2"})) == [("user", "Sort 1\n\nb: 2")]


@pytest.mark.parametrize("prompt", ["Sort {txet}", "Sort {text} as {label}"])
def test_a_placeholder_must_be_an_input(prompt):
    with pytest.raises(InputError, match="the input columns are: text"):
        bundle(prompt)


def test_examples_are_turns_with_the_nearest_last_and_the_instruction_once():
    messages = bundle("Sort.\n\nThing: {text}", LESSON, NEAREST, *POOL).messages("a red double bus")
    assert said(messages) == [
        ("user", "Sort.\n\nGuidelines:\n- Mind {text}.\n\nThing: red apple"),
        ("assistant", "fruit"),
        ("user", "Thing: red bus"),
        ("assistant", "vehicle"),
        ("user", "Thing: a red double bus"),
    ]


def test_an_example_is_never_shown_for_its_own_input():
    answers = [text for role, text in said(bundle("Sort.", NEAREST, *POOL).messages("Red bus!")) if role == "assistant"]
    assert answers == ["tree", "fruit"]


def test_a_retrieved_lesson_is_shown_only_where_it_bears():
    made = bundle("Sort.", Item("l", "lesson", "Buses are vehicles.", inputs={"cues": "a red bus"}, retrieved=True))
    assert ["Buses" in made.messages(text)[0]["content"] for text in ("blue bus", "oak")] == [True, False]


def test_a_constrained_choice_is_asked_for_and_read_as_json():
    made = bundle("Sort.", Item("choices", "parameter", '["a", "b"]'))
    assert made.schema["properties"]["answer"]["enum"] == ["a", "b"]
    assert made.answer('{"answer": "b"}') == "b"


def test_only_a_static_context_is_one_prompt():
    made = bundle("Sort.", LESSON, attrs.evolve(POOL[0], retrieved=False))
    assert static_prompt(made.context) == made.messages("x")[0]["content"]
    with pytest.raises(InputError, match="--static"):
        static_prompt(bundle("Sort.", NEAREST, *POOL).context)


def test_a_bundle_file_needs_no_store(kit):
    made = bundle("Sort.", LESSON, NEAREST, *POOL)
    assert load(kit.write("b.json", made.dumps())) == made
    assert [path.name for path in kit.folder.iterdir()] == ["b.json"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"version": 1', '"version": 2', "upgrade"), ('"kind"', '"sort"', "kind"), ('"2"', '"two"', "not a usable")],
)
def test_a_damaged_or_newer_bundle_is_refused(kit, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(kit.write("b.json", bundle("Sort.", NEAREST, *POOL).dumps().replace(old, new)))
