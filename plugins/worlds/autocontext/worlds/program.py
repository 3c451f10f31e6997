"""A spec's rules as one function, which is what makes a sweep fast. A player and a policy go through the same code."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from random import Random
from traceback import walk_tb
from typing import Any

from autocontext.worlds.expressions import FAILURES, PLACEHOLDER, SpecError, Translator, compiled, defined
from autocontext.worlds.functions import LARGEST_NUMBER
from autocontext.worlds.spec import ACTION, STEP, Action, Mechanics, Rule

MOST_DRAWS = 5_000_000
Luck = list[list[float]]
"""For each place where the spec draws, a uniform number for each step."""
Turn = tuple[list[str], bool, Callable[[], tuple[Any, ...]]]
"""What was said, whether it is over, and the results so far."""
Play = Generator[Turn, tuple[str, Sequence[Any] | None]]


class Program:
    """With a player it is a generator of turns. Without, it follows the policy in silence, and returns results."""

    def __init__(self, spec: Mechanics, *, played: bool) -> None:
        self.spec, self._played = spec, played
        arguments = [argument.name for action in spec.actions.values() for argument in action.arguments]
        names = dict.fromkeys([*spec.given, STEP, ACTION, *spec.state, *arguments])
        self._slots = {name: f"v{number}" for number, name in enumerate(names)}
        self._lines: list[tuple[str, str]] = []
        """Each with the expression that it came from."""
        self._sites: dict[str, int] = {}
        self._write()
        if sum(self._sites.values()) > MOST_DRAWS:
            raise SpecError(f"its steps times its random draws come to over {MOST_DRAWS:,}")
        try:
            self._function = defined("\n".join(line for line, _ in self._lines))
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise SpecError("it is nested too deeply") from error
        self._readers = [action.read for action in spec.actions.values()]

    def luck(self, seed: object) -> Luck:
        """A place's numbers depend only on the seed and its name, so other settings and players meet the same."""
        streams = ((Random(f"{seed} {site}").random, length) for site, length in self._sites.items())
        return [[draw() for _ in range(length)] for draw, length in streams]

    def start(self, given: Sequence[Any], luck: Luck) -> Play:
        play: Play = self._function(given, luck, None, self._readers, range)
        return play

    def results(self, points: Sequence[Sequence[Any]], luck: Luck, watch: Callable[[], None]) -> list[tuple[Any, ...]]:
        """One run at each point. `watch` is called every few steps, and may raise."""
        function, readers = self._function, self._readers
        with self.blaming():
            return [function(given, luck, watch, readers, range) for given in points]

    @contextmanager
    def blaming(self) -> Iterator[None]:
        try:
            yield
        except SpecError:
            raise
        except FAILURES as error:
            lines = [line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == "<spec>"]
            raise SpecError.of(self._lines[lines[-1] - 1][1], error) from error

    @cached_property
    def _numbers(self) -> set[str]:
        """The names that can hold nothing else."""
        spec = self.spec
        arguments = [argument for action in spec.actions.values() for argument in action.arguments]
        texts = {*(a.name for a in arguments if a.choices or not a.number), ACTION}
        numbers = self._slots.keys() - texts - {name for name, value in spec.given.items() if isinstance(value, str)}
        waiting = [*spec.state.items(), *(pair for rule in spec.rules for pair in rule.set.items())]
        settings: dict[str, list[tuple[str, Any]]] = {}
        for name, source in waiting:
            for used in compiled(source).names:
                settings.setdefault(used, []).append((name, source))
        while waiting:
            name, source = waiting.pop()
            if name in numbers and not Translator(self._slots, numbers, str)(compiled(source).tree).is_number:
                numbers.remove(name)
                waiting += settings.get(name, ())
        return numbers

    def _write(self) -> None:
        spec, step, action = self.spec, self._slots[STEP], self._slots[ACTION]
        self._add(0, "def it(given, luck, watch, readers, range):")
        self._add(1, f"[{', '.join(self._slots[name] for name in spec.given)}] = given")
        self._add(1, "[...] = luck")
        self._add(1, f"{step}, {action}, over, said = 0, '', False, []")
        for name, source in spec.state.items():
            self._set(1, name, source, "state", once=True)
        self._say(1, spec.opening, "opening")
        if self._played:
            self._results("def results(): return (")
            self._add(1, f"for {step} in range(1, {spec.max_steps + 1}):")
            self._add(2, f"{action}, arguments = yield said, False, results")
            self._add(2, "said = []")
        else:
            self._add(1, f"for {step} in range(1, {spec.max_steps + 1}):")
            self._add(2, f"if not {step} & 15: watch()")
            self._decide()
        for name, chosen in spec.actions.items():
            self._add(2, f"if {action} == {name!r} and arguments is not None:")
            self._perform(chosen, f"action {name}")
        self._add(2, "if over: break")
        self._follow(2, spec.events, "events")
        self._add(2, "if over: break")
        if self._played:
            self._add(1, "yield said, True, results")
        else:
            self._results("return (")
        self._lines[2] = f" [{', '.join(f'u{number}' for number in range(len(self._sites)))}] = luck", ""

    def _decide(self) -> None:
        """The first line of the policy that holds. With none, the step passes with no action."""
        action, names = self._slots[ACTION], list(self.spec.actions)
        if names:
            self._add(2, f"{action}, arguments = '', ()")
        for number, choice in enumerate(self.spec.choices):
            self._add(2, f"if not {action} and {self._code(choice.when, f'policy {number}')}:", choice.when)
            self._add(3, f"{action} = {choice.do!r}")
            if choice.arguments:
                given = (self._code(part, f"policy {number} {place}") for place, part in enumerate(choice.arguments))
                texts = ", ".join(f"str({code})" for code in given)
                self._add(3, f"arguments = readers[{names.index(choice.do)}]([{texts}])", choice.arguments)

    def _perform(self, action: Action, site: str) -> None:
        self._add(3, f"[{', '.join(self._slots[a.name] for a in action.arguments)}], allowed = arguments, True")
        for number, precondition in enumerate(action.requires):
            self._add(
                3, f"if allowed and not {self._code(precondition.check, f'{site} {number}')}:", precondition.check
            )
            self._add(4, "allowed = False")
            self._say(4, precondition.otherwise, f"{site} {number} otherwise")
        self._add(3, "if allowed:")
        self._add(4, "pass")
        self._follow(4, action.effects, f"{site} effects")

    def _follow(self, depth: int, rules: Sequence[Rule], site: str) -> None:
        for number, rule in enumerate(rules):
            self._add(depth, f"if {self._code(rule.when, f'{site} {number}')}:", rule.when)
            for name, source in rule.set.items():
                self._set(depth + 1, name, source, f"{site} {number} set")
            self._say(depth + 1, rule.say, f"{site} {number} say")
            self._add(depth + 1, "over = True" if rule.end else "pass")

    def _set(self, depth: int, name: str, source: object, site: str, *, once: bool = False) -> None:
        slot, code = self._slots[name], self._code(source, f"{site} {name}", once=once)
        check = f"abs({slot}) < {LARGEST_NUMBER} or " * (name in self._numbers)
        self._add(depth, f"{slot} = {code}; {check}bounded({slot})", source)

    def _say(self, depth: int, template: str, site: str) -> None:
        if self._played and template:
            parts = enumerate(PLACEHOLDER.split(template))
            pieces = (f"shown({self._code(part, f'{site} {n}')})" if n % 2 else repr(part) for n, part in parts)
            self._add(depth, f"said.append(''.join([{', '.join(pieces)}]).strip())", template)

    def _results(self, opening: str) -> None:
        self._add(1, opening)
        for site, source in self.spec.results.items():
            self._add(2, f"bounded(+{self._code(source, site, once=True)} + 0.0),", source)
        self._add(1, ")")

    def _code(self, source: object, site: str, *, once: bool = False) -> str:
        """There are no loops, so each place draws once a step at most."""
        draws = count()

        def luck() -> str:
            self._sites[f"{site} #{next(draws)}"] = 1 if once else self.spec.max_steps + 1
            return f"u{len(self._sites) - 1}[{0 if once else self._slots[STEP]}]"

        return Translator(self._slots, self._numbers, luck)(compiled(source).tree).text

    def _add(self, depth: int, line: str, source: object = "") -> None:
        self._lines.append((" " * depth + line, str(source)))
