import os
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autocontext.workspace import RefusedError, local_workspace, matches_any, memory_workspace

LINKS = {
    "up": "..",
    "away": "../outside",
    "leak": "../outside/secret",
    "dangling": "../outside/new",
    "keys": ".env",
    "loop": "loop",
}
NAMES = [
    *LINKS,
    "..",
    ".",
    "",
    "sub",
    "secret",
    "outside",
    "work",
    "work-too",
    ".env",
    ".ENV",
    ".git",
    "hard",
    "\0",
    "~",
]


def furnish(top):
    for name in ("outside/secret", "work-too/secret", "work/.env"):
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_text("CANARY")
    (top / "work/.git").mkdir()
    (top / "work/sub").mkdir()
    (top / "outside/shared").write_text("Shared.")
    os.link(top / "outside/shared", top / "work/hard")
    for name, target in LINKS.items():
        (top / "work" / name).symlink_to(target)
    (top / "work/sub/up").symlink_to(top)


def guarded(top):
    folders = (top / name for name in ("outside", "work-too", "work/.git"))
    files = (*(path for folder in folders for path in folder.iterdir()), top / "work/.env")
    return sorted(top.iterdir()), {path: path.read_text() for path in files}


@settings(max_examples=400)
@given(parts=st.lists(st.sampled_from(NAMES), min_size=1, max_size=5), absolute=st.booleans())
def test_no_path_reads_or_changes_what_is_outside_or_denied(parts, absolute):
    with TemporaryDirectory() as made:
        furnish(top := Path(made).resolve())
        workspace, before = local_workspace(top / "work"), guarded(top)
        path = "/".join([str(top)] * absolute + parts)
        with suppress(RefusedError, OSError):
            assert workspace.read(path) != "CANARY"
        with suppress(RefusedError, OSError):
            assert not {"secret", ".env"} & {entry.name for entry in workspace.entries(path)}
        for change in (lambda: workspace.write(path, "Spoilt."), lambda: workspace.remove(path)):
            with suppress(RefusedError, OSError):
                change()
            assert guarded(top) == before


def test_a_link_that_stays_inside_is_followed(tmp_path):
    workspace = local_workspace(tmp_path)
    workspace.write("sub/a.txt", "Text.")
    (tmp_path / "link").symlink_to("sub")
    assert [workspace.read(path) for path in ("link/a.txt", "sub/../sub/a.txt", f"{tmp_path}/sub/a.txt")] == [
        "Text."
    ] * 3


def test_a_link_that_is_swapped_in_after_the_check_leads_nowhere(tmp_path):
    furnish(tmp_path)
    with pytest.raises(OSError, match=r"Not a directory|symbolic links"):
        local_workspace(tmp_path / "work").files.read(PurePosixPath("away/secret"))


def test_a_scope_shares_its_files():
    workspace = memory_workspace(cwd="/repo")
    workspace.scope("pkg").write("a.txt", "Text.")
    assert (workspace.read("pkg/a.txt"), workspace.exists("a.txt")) == ("Text.", False)


@pytest.mark.parametrize(
    ("pattern", "covered", "free"),
    [("a/**/*.txt", ["a/x.txt", "a/b/c/x.txt"], "b/a/x.txt"), ("**/conf/x", ["conf/x", "app/conf/x"], "myconf/x")],
)
def test_two_stars_stand_for_any_number_of_folders(pattern, covered, free):
    assert list(filter(matches_any([pattern]), [*covered, free])) == covered


def test_brackets_may_be_part_of_a_name():
    paths = ["app/[id]/page.tsx", "app/[...slug]/a.tsx", "lib/x.c", "app/other/page.tsx"]
    assert list(filter(matches_any(["app/[id]/page.tsx", "[...slug]", "*.[ch]"]), paths)) == paths[:3]
