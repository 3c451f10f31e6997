"""The list under "Files in scope"."""

import pytest

from autocontext.errors import InputError
from autocontext.experiments.files import Files

HEADING = "## Files in scope\n"


@pytest.fixture
def scope_of(kit):
    for name in ("a.py", "b.py", "src/c.py", "src/made/d.py", "tests/e.py"):
        kit.write(name, "")
    return lambda text: Files(kit.write("autoresearch.md", text).parent).scope


@pytest.mark.parametrize(
    "text",
    [
        HEADING + "- `a.py`\n  - Hot loop\n  - `parse()` is not fast\n- `src/*`\n\n## Off limits\n- `tests/`",
        HEADING + "- `a.py`: slow, though\n  not by much, as tests show\n- `src/*`, called by a.py",
        HEADING + "<!-- - `b.py` -->\n\n* `a.py`\n\n  More on it.\n\n- `src/*`\n\n---\n# Notes",
        "## 3. Files\xa0in  Scope:\n1. **`a.py`** is slow\n2. [`src/*`](src)",
        HEADING + "- **a.py**: slow\n- src/* - the rest",
        HEADING + "- `a.py`: don't change its API, or `parse()`\n- `src/*` has a read-only cache",
        "## Scope\n- `a.py`, and `src/*`: both",
        "## Scope\nSpeed.\n\nFiles in scope\n---\n- `a.py`,\n  `src/*`",
        "### **Files in scope**\n| File | Why |\n|---|---|\n| `a.py` | x |\n| `src/*` | y |\n### Off limits\n- b.py",
        "```sh\n# Files in scope\n```\n" + HEADING + "- `a.py`\n- `src/*`",
    ],
)
def test_descriptions_neither_add_to_the_list_nor_end_it(scope_of, text):
    assert scope_of(text) == ["a.py", "src/*"]


@pytest.mark.parametrize(
    ("section", "line", "cause"),
    [
        ("Only the parser.", 2, "only a list"),
        ("- `a.py`\n\nThese are not slow, but may change:\n- `b.py`", 4, "only a list"),
        ("- `a.py`\n### Off limits\n- `b.py`", 3, "only a list"),
        ("|File|\n|-|\n|`a.py`|\n`b.py` must stay", 5, "only a list"),
        ("<!-- a --> `b.py` too <!-- b -->", 2, "only a list"),
        ("- `a.py`\nNever edit:\n- `b.py`", 3, "indent this"),
        ("- All of src", 2, "in backticks"),
        ("- `a.py`\n- Not `b.py`", 3, "in backticks"),
        ("- ~~`a.py`~~", 2, "in backticks"),
        ("- gone.py", 2, "in backticks"),
        ("- a.py, b.py", 2, "whether b.py"),
        ("- `a.py`\n- `tests/`: don't touch", 3, "must not be"),
        ("- tests/ (read-only)", 2, "must not be"),
        ("- `a.py` (do **not**\n  edit)", 2, "must not be"),
        ("- `src/` except `*_pb2.py`", 2, "must not be"),
        ("- `src/`\n- `!src/gen/`", 3, "must not be"),
        ("- tests must pass", 2, "in backticks"),
        ("- ` `", 2, "in backticks"),
        ("-\n  - `b.py`", 2, "in backticks"),
        ("- `src/`\n  - `c.py`", 3, "whether c.py"),
        ("- `src/`, except src/made.", 2, "whether src/made is"),
        ("- `a.py` (parser), `b.py` (lexer)", 2, "whether b.py"),
        ("- `a.py`\n## Files in scope, to read\n- `b.py`", 3, "second heading"),
    ],
)
def test_what_is_in_doubt_is_refused_by_its_line(scope_of, section, line, cause):
    with pytest.raises(InputError, match=f"autoresearch.md, line {line} .*{cause}"):
        scope_of(HEADING + section)


def test_a_label_that_is_no_heading_is_not_taken_for_no_scope(scope_of):
    assert scope_of("# Goal\n## Out of scope\n- `a.py`") == scope_of(f"{HEADING}\n## Notes\nText") == []
    with pytest.raises(InputError, match=r"line 2 .*not read as a heading"):
        scope_of("# Goal\n**Files in scope:**\n- `a.py`")


def test_a_bare_name_is_a_path_if_it_stands_apart_and_exists(kit, scope_of):
    kit.write("app/[id]/page.tsx", "")
    listed = scope_of(HEADING + "- src\n- tests — all\n- app/[id]/page.tsx is slow")
    assert listed == ["src", "tests", "app/[id]/page.tsx"]
