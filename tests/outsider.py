"""A plugin that uses every hook, with nothing but public names."""

from contextlib import asynccontextmanager

import attrs
import click

from autocontext import Backend, Effect, Offer, Op, hookimpl
from autocontext.analysis import Subject
from autocontext.context import Context, Edit, Item
from autocontext.evolve import Arena, Attempt, Interception, Overheard, Proposal
from autocontext.hooks import Section
from autocontext.instrument import Detector
from autocontext.knowledge import Task
from autocontext.models import Provider, Reply, Usage
from autocontext.operations import Result, param
from autocontext.scenario import Case, Score, Scorer
from autocontext.train import Trained
from autocontext.travel import Courier

heard = []


def offering(name, target):
    return hookimpl(lambda: [Offer(name, "From outside.", f"{__name__}:{target}")])


operations = hookimpl(lambda: [Op("greet", "Say hello.", f"{__name__}:greet", Effect.SPENDS)])
sections = hookimpl(lambda: [Section("Manners", ("greet", "wave"))])
providers = hookimpl(lambda: [Backend("parrot", "Repeats.", f"{__name__}:Parrot", default_model="grey")])
commands = offering("wave", "wave")
scorers = offering("polite", "Polite")
proposers = offering("please", "say_please")
scenario_kinds = offering("salon", "Salon")
scenario_sources = offering("salons", "find_salon")
interceptors = offering("eavesdropper", "eavesdrop")
trainers = offering("finishing-school", "finish")
couriers = offering("greet", "Footman")
detectors = offering("butlers", "BUTLERS")
subjects = offering("guest", "guest")
evidence = offering("guestbook", "guestbook")


@hookimpl
def on_event(event):
    heard.append(event.name)


@attrs.frozen
class Greet:
    who: str = param("Whom to greet.", "nobody")


@attrs.frozen
class Greeting(Result):
    text: str

    def render(self):
        return self.text


async def greet(params: Greet, call) -> Greeting:
    return Greeting(f"hello {params.who}")


@click.command()
def wave():
    click.echo("o/")


class Parrot(Provider):
    def __init__(self, endpoint): ...

    async def complete(self, request):
        return Reply(request.system, Usage(1, 1))

    def cost(self, model, usage):
        return 0.0


class Polite(Scorer):
    needs_expected, pass_fail = False, True

    def __init__(self, scoring): ...

    async def score(self, case, output):
        return Score(float("please" in output))


async def say_please(brief):
    return [Proposal(Edit("Be polite.", put=(Item("manners", "lesson", "Say please."),)))]


class Salon(Arena):
    borrowed = ("please",)
    start = Context((Item("instruction", "instruction", "Ask for tea."),))

    def cases(self, seed):
        guests = [Case({"guest": str(number)}) for number in range(80)]
        return guests[:40], guests[40:]

    def competitor(self, model):
        return self

    async def attempt(self, renderer, case):
        said = " ".join(item.text for item in renderer.context.items)
        return Attempt(said, Reply(said), score=Score(float("please" in said)))


def find_salon(app, name):
    return Task(name, "Ask for tea.", ("guest",), None, "own", kind="salon") if name == "tea-room" else None


@asynccontextmanager
async def eavesdrop(call, model, originals, texts):
    said = " ".join(texts.values()) or "Ask for tea."
    yield Interception({"SAID": said}, [Overheard("Ask for tea.", {}, "", True, Reply(said, cost_usd=0))])


async def finish(training):
    return Trained("parrot", f"after-{len(training.conversations)}-lessons")


class Footman(Courier):
    def pinned(self, job_id):
        return {"who": "the footman"}


BUTLERS = Detector(("butlers.Butler",), "butlers.recording:watched")


def guest(app, name):
    return Subject(name, f"{name} came to tea", {}, {"cups": {"monday": 1, "tuesday": 3}})


def guestbook(app):
    yield {"id": "visit-1", "remark": "the tea was cold"}
