from autocontext.scenarios.improvement import ImprovementLoop, SimpleAgentTask
from autocontext.scenarios.ops.rounds import Improved, Round

__all__ = ["Improved", "ImprovementLoop", "Round", "SimpleAgentTask"]
