from autocontext.workspace.processes import Finished, Limits, Process, run_process

__all__ = ["Finished", "Limits", "Process", "run_process"]
