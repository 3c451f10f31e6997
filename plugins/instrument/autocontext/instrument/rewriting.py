"""One Python file: where it makes clients, and the same text with those wrapped."""

import re
from collections.abc import Collection, Mapping
from dataclasses import fields
from itertools import takewhile

import libcst as cst
from libcst import matchers
from libcst.metadata import MetadataWrapper, PositionProvider, QualifiedNameProvider, QualifiedNameSource

from autocontext.instrument import Detector

_OPT_OUT = re.compile(r"#\s*auto(?:context|ctx):\s*off\b")
_OPENING = matchers.SimpleStatementLine(
    [
        matchers.Import()
        | matchers.ImportFrom()
        | matchers.LazyImport()
        | matchers.LazyImportFrom()
        | matchers.Expr(matchers.SimpleString())
    ]
)


class Source:
    def __init__(self, content: bytes, detectors: Mapping[str, Detector]) -> None:
        self._detectors, self._eager = detectors, _Eager()
        module = cst.parse_module(content)
        wrapper = MetadataWrapper(module.visit(self._eager) if b"lazy" in content else module, unsafe_skip_copy=True)
        self._module, self._names = wrapper.module, wrapper.resolve(QualifiedNameProvider)
        self._places, lines = wrapper.resolve(PositionProvider), wrapper.module.code.split("\n")
        calls = [call for call in matchers.findall(self._module, matchers.Call()) if isinstance(call, cst.Call)]
        self.bare: dict[cst.Call, str] = {}
        """Each client that is not wrapped, with its detector's name."""
        self.wraps_others: dict[str, int] = {}
        """For a detector, a line that wraps a client which was made somewhere else."""
        self.unseen: list[int] = []
        """Lines that call a model with no client, or pass a client's class on."""
        passing = matchers.Arg() | matchers.Assign() | matchers.IfExp()
        passed = [
            part
            for node in matchers.findall(self._module, passing)
            for part in node.children
            if isinstance(part, cst.Name | cst.Attribute)
        ]
        starred = matchers.findall(self._module, matchers.ImportFrom(names=matchers.ImportStar()))
        for name, detector in detectors.items():
            made = [call for call in calls if self._callee(call) in detector.constructors]
            wrapping = [
                call for call in calls if self._callee(call) == detector.wrapper.replace(":", ".") and call.args
            ]
            wrapped = {call.args[0].value for call in wrapping}
            off = (
                call
                for call in made
                if any(map(_OPT_OUT.search, lines[self.line(call) - 1 : self._places[call].end.line]))
            )
            left = {*wrapped, *off}
            self.bare |= {call: name for call in made if call not in left}
            for call in (call for call in wrapping if call.args[0].value not in made):
                self.wraps_others.setdefault(name, self.line(call))
            packages = {constructor.partition(".")[0] for constructor in detector.constructors}
            self.unseen += [
                *(self.line(call) for call in calls if self._callee(call).startswith(detector.clientless)),
                *(self.line(part) for part in passed if self._imported(part) in detector.constructors),
                *(self.line(star) for star in starred if self._module.code_for_node(star).split()[1] in packages),
            ]

    def line(self, node: cst.CSTNode) -> int:
        return self._places[node].start.line

    def rewritten(self, names: Collection[str]) -> bytes:
        """With the clients of those detectors wrapped."""
        calls = {call: name for call, name in self.bare.items() if name in names}
        code, aliases, imports = self._module.code, {}, []
        for name in sorted(set(calls.values())):
            module, _, function = self._detectors[name].wrapper.partition(":")
            alias = "instrument_" + re.sub(r"\W", "_", name)
            while not (present := f"\nfrom {module} import {function} as {alias}" in f"\n{code}") and alias in code:
                alias += "_"
            aliases[name] = alias
            imports += [] if present else [cst.parse_statement(f"from {module} import {function} as {alias}")]
        wrappers = {call: aliases[name] for call, name in calls.items()}
        rewritten = self._module.visit(_Wrapping(wrappers, self._eager.originals))
        opening = len(list(takewhile(lambda statement: matchers.matches(statement, _OPENING), rewritten.body)))
        return rewritten.with_changes(body=[*rewritten.body[:opening], *imports, *rewritten.body[opening:]]).bytes

    def _callee(self, call: cst.Call) -> str:
        return self._imported(call.func)

    def _imported(self, node: cst.CSTNode) -> str:
        """Its name where it was imported from, whatever it is called here."""
        found = self._names.get(node, ())
        names = (
            name.name for name in (found() if callable(found) else found) if name.source is QualifiedNameSource.IMPORT
        )
        return min(names, default="")


class _Eager(cst.CSTTransformer):
    """libcst follows no name that is imported lazily, so plain imports on the same lines stand in."""

    def __init__(self) -> None:
        self.originals: dict[cst.CSTNode, cst.BaseSmallStatement] = {}

    def leave_LazyImport(self, original_node: cst.LazyImport, updated_node: cst.LazyImport) -> cst.Import:
        return self._as(cst.Import, original_node)

    def leave_LazyImportFrom(
        self, original_node: cst.LazyImportFrom, updated_node: cst.LazyImportFrom
    ) -> cst.ImportFrom:
        return self._as(cst.ImportFrom, original_node)

    def _as[Plain: (cst.Import, cst.ImportFrom)](self, kind: type[Plain], lazy: cst.BaseSmallStatement) -> Plain:
        self.originals[plain := kind(**{field.name: getattr(lazy, field.name) for field in fields(kind)})] = lazy
        return plain


class _Wrapping(cst.CSTTransformer):
    def __init__(self, wrappers: Mapping[cst.Call, str], lazy: Mapping[cst.CSTNode, cst.BaseSmallStatement]) -> None:
        self._wrappers, self._lazy = wrappers, lazy

    def leave_Import(self, original_node: cst.Import, updated_node: cst.Import) -> cst.BaseSmallStatement:
        return self._lazy.get(original_node, updated_node)

    def leave_ImportFrom(self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom) -> cst.BaseSmallStatement:
        return self._lazy.get(original_node, updated_node)

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.Call:
        if original_node not in self._wrappers:
            return updated_node
        inner = cst.Arg(updated_node.with_changes(lpar=(), rpar=()))
        return cst.Call(cst.Name(self._wrappers[original_node]), [inner], updated_node.lpar, updated_node.rpar)
