from autocontext.workspace.processes import Finished, Limits, run_process

__all__ = ["Finished", "Limits", "run_process"]
