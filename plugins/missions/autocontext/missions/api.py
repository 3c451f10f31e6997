from autocontext.missions.taskagent import Scored, TaskAgent

__all__ = ["Scored", "TaskAgent"]
