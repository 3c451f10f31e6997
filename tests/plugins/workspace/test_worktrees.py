from pathlib import Path

import pytest

from autocontext.agents import Policy
from autocontext.errors import InputError
from tests.repositories import git
from tests.stage import call

WRITE, READ = call("write_file", path="a.txt", content="Changed."), call("read_file", path="a.txt")


@pytest.fixture
def send(stage, kit):
    kit.write("a.txt", "Committed.")
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(*command)

    def send(line, **options):
        stage.script(line)
        return stage.agent(workspace=kit.folder).send("Go.", **options)

    return send


def test_a_change_is_kept_apart_and_an_unchanged_worktree_is_removed(send):
    assert (send(READ, worktree=True).worktree, len(git("worktree", "list").splitlines())) == ("", 1)
    kept = Path(send(WRITE, worktree=True).worktree)
    assert ((kept / "a.txt").read_text(), git("status", "--porcelain")) == ("Changed.", "")


def test_a_named_one_is_reused_only_when_asked(send):
    send(WRITE, worktree="fix")
    with pytest.raises(InputError, match="exists"):
        send(READ, worktree="fix")
    again = send(READ, worktree={"name": "fix", "reuse": True})
    assert (again.text, Path(again.worktree).name) == ("Changed.", "fix")
    with pytest.raises(InputError, match="name"):
        send(READ, worktree="../fix")


def test_uncommitted_changes_are_left_copied_or_refused(send, kit):
    kit.write("a.txt", "Dirty.")
    assert send(READ, worktree=True).text == "Committed."
    with pytest.raises(InputError, match="not committed"):
        send(READ, worktree={"dirty": "refuse"})
    kit.write(".autoctx.json", '{"defaults": {"worktree": {"dirty": "copy"}}}')
    assert send(READ).text == "Dirty."


@pytest.mark.slow
def test_git_works_in_the_sandbox_of_a_worktree(send):
    assert "First" in send(call("shell", command="git log --oneline && git status --short"), worktree=True).text


def test_a_session_stays_in_its_worktree_and_a_paused_task_keeps_it(send, stage, kit):
    stage.script(WRITE, "Done.", READ)
    session = stage.agent(workspace=kit.folder, worktree=True).session("s")
    assert [session.send("Go.").text for _ in range(2)] == ["Done.", "Changed."]
    stage.script(WRITE, READ)
    agent = stage.agent(
        workspace=kit.folder, worktree={"cleanup": "always"}, policy=Policy(ask="read_file"), approve="later"
    )
    done = agent.decide(agent.send("Go.").pending[0], True).result()
    assert (done.text, done.worktree) == ("Changed.", "")
