"""What the MCP, HTTP and terminal doors share: a choice of operations, run as jobs."""

from autocontext.doors.door import BusyError, Door, tool_name
from autocontext.doors.jobs import CrashError, Job, JobView
from autocontext.doors.options import tools_option, workdir_option

__all__ = ["BusyError", "CrashError", "Door", "Job", "JobView", "tool_name", "tools_option", "workdir_option"]
