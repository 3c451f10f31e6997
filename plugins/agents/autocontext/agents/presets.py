"""Agents for common jobs. Each takes any option of `create_agent`, which overrides its own."""

from collections.abc import Sequence
from typing import Any

from autocontext.agents.agent import Agent, create_agent
from autocontext.agents.recall import retrieval_actions
from autocontext.agents.settings import Actions, StrPath
from autocontext.retrieval import Documents

CODING = """\
You are a software engineer working in a repository. Read the relevant code before you change it, make the smallest \
change that does the job, and follow the conventions that you find. Run the tests, and report what you changed and \
what you checked, including anything that failed."""
SUPPORT = """\
You answer customers. Look up what you need, and say only what your sources support. If they do not settle the \
question, say so and offer to pass it on. Promise no action that you have not taken. Be brief and kind."""
RESEARCH = """\
You research a question from the sources that your tools give. Search more than once, in different words. Cite the \
source of each claim, keep findings apart from guesses, and say what you could not find."""
SUPERVISOR = """\
You lead a team. Split the task, and hand each part to the member best suited, with all that they need to know. Ask \
for independent parts at once. Check what comes back, and then give one answer."""


def create_coding_agent(workspace: StrPath, **options: Any) -> Agent:
    return create_agent(CODING, **{"name": "coder", "workspace": workspace, "max_steps": 200} | options)


def create_support_agent(documents: Documents | None = None, actions: Actions = (), **options: Any) -> Agent:
    """Whatever does more than read needs approval."""
    tools = [*(retrieval_actions(documents) if documents else ()), *actions]
    return create_agent(SUPPORT, **{"name": "support", "actions": tools, "policy": "supervised"} | options)


def create_research_agent(documents: Documents | None = None, actions: Actions = (), **options: Any) -> Agent:
    """It has only the tools that read."""
    tools = [*(retrieval_actions(documents) if documents else ()), *actions]
    return create_agent(RESEARCH, **{"name": "researcher", "actions": tools, "policy": "read-only"} | options)


def create_secure_tool_agent(actions: Actions, **options: Any) -> Agent:
    return create_agent(**{"actions": actions, "policy": "supervised", "strict_names": True, "max_steps": 20} | options)


def create_supervisor_team(members: Sequence[Agent], **options: Any) -> Agent:
    return create_agent(SUPERVISOR, **{"name": "supervisor", "subagents": members} | options)
