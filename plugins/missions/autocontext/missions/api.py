from autocontext.missions.driver import Driver, Ending
from autocontext.missions.measuring import Measure, Reading, compare, failed, told
from autocontext.missions.meta import MetaAgent
from autocontext.missions.ops import Status
from autocontext.missions.records import Mission, Missions, Step
from autocontext.missions.starting import EXPERIMENT_FILES, USUAL_STEPS, Working, new_mission
from autocontext.missions.taskagent import Scored, TaskAgent

__all__ = [
    "EXPERIMENT_FILES",
    "USUAL_STEPS",
    "Driver",
    "Ending",
    "Measure",
    "MetaAgent",
    "Mission",
    "Missions",
    "Reading",
    "Scored",
    "Status",
    "Step",
    "TaskAgent",
    "Working",
    "compare",
    "failed",
    "new_mission",
    "told",
]
