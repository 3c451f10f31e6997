"""How a simulation goes to another machine's worker, and its report comes home."""

from autocontext.app import App
from autocontext.records import Json
from autocontext.simulate.ops import SAVED
from autocontext.simulate.records import Simulations
from autocontext.travel import Courier, Luggage


class SimulationCourier(Courier):
    async def needs(self) -> Luggage:
        named = [self.params.replay, self.params.compare_left, self.params.compare_right, self.params.export]
        return Luggage([], {"simulate_simulations": ["id IN (?1, ?2, ?3, ?4) OR name IN (?1, ?2, ?3, ?4)", *named]})

    async def yields(self) -> Luggage:
        return Luggage(
            [self.app.runs_folder / "simulations", self.app.settings.knowledge_folder / SAVED],
            {"simulate_simulations": ["1"]},
        )

    async def deliver(self, there: App, result: Json) -> Json:
        Simulations(self.app.store).absorb(there.store)
        return result
