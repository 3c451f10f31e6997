from autocontext.agents.actions import Action, ActionCall, ActionResult, as_text, define_action
from autocontext.agents.agent import Agent, Conversation, create_agent
from autocontext.agents.handlers import discover_handlers, invoke_handler, load_handler
from autocontext.agents.jobs import Event, Job, Listener, Result, StuckError, enclosing_job
from autocontext.agents.mcp import McpServer, connect_mcp
from autocontext.agents.policy import Approval, Policy
from autocontext.agents.presets import (
    create_coding_agent,
    create_research_agent,
    create_secure_tool_agent,
    create_supervisor_team,
    create_support_agent,
)
from autocontext.agents.recall import RemoteMemory, retrieval_actions
from autocontext.agents.tasks import Task
from autocontext.agents.telemetry import span

__all__ = [
    "Action",
    "ActionCall",
    "ActionResult",
    "Agent",
    "Approval",
    "Conversation",
    "Event",
    "Job",
    "Listener",
    "McpServer",
    "Policy",
    "RemoteMemory",
    "Result",
    "StuckError",
    "Task",
    "as_text",
    "connect_mcp",
    "create_agent",
    "create_coding_agent",
    "create_research_agent",
    "create_secure_tool_agent",
    "create_supervisor_team",
    "create_support_agent",
    "define_action",
    "discover_handlers",
    "enclosing_job",
    "invoke_handler",
    "load_handler",
    "retrieval_actions",
    "span",
]
