"""Unattended work that a verifier decides, and agents that improve themselves."""

from typing import TYPE_CHECKING

from autocontext import Effect, Offer, Op, hookimpl, lazy_exports

if TYPE_CHECKING:
    from autocontext.missions.api import *
else:
    __getattr__ = lazy_exports("autocontext.missions.api")


@hookimpl
def operations() -> list[Op]:
    ops, campaigns, writes = f"{__name__}.ops", f"{__name__}.campaigns", Effect.WRITES
    works = writes | Effect.SPENDS | Effect.EXECUTES
    return [
        Op("mission create", "Set a goal, and the checks that decide it.", f"{ops}:create", writes, "create_mission"),
        Op("mission run", "Have an agent work on it, on a branch.", f"{ops}:run", works, "run_mission"),
        Op("mission status", "Say how far it has come.", f"{ops}:status", tool="mission_status"),
        Op("mission list", "List missions.", f"{ops}:list_all", tool="list_missions"),
        Op("mission pause", "Stop it for now.", f"{ops}:pause", writes, "pause_mission"),
        Op("mission resume", "Go on with it.", f"{ops}:resume", works, "resume_mission"),
        Op("mission cancel", "Stop it for good.", f"{ops}:cancel", writes | Effect.UNDOES, "cancel_mission"),
        Op("mission artifacts", "Show its steps and checkpoints.", f"{ops}:artifacts", tool="mission_artifacts"),
        Op("mission_result", "Give how a mission ended, its branch and its steps.", f"{ops}:artifacts", command=False),
        Op("meta", "Change a repository while a measure improves.", f"{ops}:meta", works, local_only=True),
        Op("campaign create", "Set one budget for several missions.", f"{campaigns}:create", writes, "create_campaign"),
        Op("campaign add", "Add a mission, after any it needs.", f"{campaigns}:add", writes, "add_campaign_mission"),
        Op("campaign run", "Run them, side by side where they can be.", f"{campaigns}:run", works, "run_campaign"),
        Op("campaign status", "Say how far they have come.", f"{campaigns}:status", tool="campaign_status"),
        Op("campaign list", "List campaigns.", f"{campaigns}:list_all", tool="list_campaigns"),
        Op("campaign pause", "Stop them for now.", f"{campaigns}:pause", writes, "pause_campaign"),
        Op("campaign cancel", "Stop them for good.", f"{campaigns}:cancel", writes | Effect.UNDOES, "cancel_campaign"),
    ]


@hookimpl
def subjects() -> list[Offer]:
    return [Offer("mission", "A mission.", f"{__name__}.insight:subject")]


@hookimpl
def couriers() -> list[Offer]:
    return [Offer("mission run", "With its repository.", f"{__name__}.travelling:MissionCourier")]
