from autocontext.flows.flow import Flow
from autocontext.flows.packs import Pack
from autocontext.flows.shapes import loop, parallel, sequential, swarm

__all__ = ["Flow", "Pack", "loop", "parallel", "sequential", "swarm"]
