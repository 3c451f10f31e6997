"""The list under a manifest's "Files in scope". Prose never changes it: what could bear on it is refused."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from posixpath import dirname, isabs, join, normpath

import attrs
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from autocontext.errors import InputError
from autocontext.text import one_line
from autocontext.workspace import finds_any

_TITLE = re.compile(r"(?i)[\W\d_]*files?[\s-]+in[\s-]+scope")
_SHORT_TITLE = re.compile(r"(?i)[\W\d_]*(?:in[\s-]+)?scope(?:\s+files)?[\W_]*$")
_BETWEEN_PATHS = re.compile(r",|(?:, ?)?(?:and|&)")
_BARE_PATH = re.compile(r"(\*\*)?(?P<path>[\w.*/\[\]-]+?)(?(1)\*\*)(?:(?P<apart>\s*(?:[:(—–]|- |$))|[\s,])")  # noqa: RUF001
_FORBIDDING = re.compile(
    r"(?i)(?:\bnot|n.t|\bnever)(?: be)? (?:touch|edit|modif|chang)\w*(?: it| this| these| them)?(?! ?[\w`])"
    r"|\b(?:off.limits|out of scope|hands.off|leave (?:it )?alone|reference only)|\bread.only(?! ?\w)"
    r"|(?:\bexcept|\bexcluding|\bbut not)(?: for)? `|`!"
)
"""Plain ways to take back an entry, or part of one. "Do not change its API" is none."""
_COMMENT = re.compile(r"(?s)<!--(?:(?!-->).)*-->\s*")


@attrs.frozen
class Manifest:
    name: str
    text: str
    folder: Path
    """Where its paths start from."""

    def scope(self) -> list[str]:
        entries = [entry for block in self._section() for entry in self._entries(block)]
        listed = [self._paths(entry) for entry in entries]
        scope = list(dict.fromkeys(path for paths in listed for path in paths))
        known = set(map(normpath, scope))
        for entry, paths in zip(entries, listed, strict=True):
            for line, name in _names_in(entry):
                places = {normpath(join(place, name)) for place in ("", *paths, *map(dirname, paths))}
                # It may be meant as one more path, or as an exception.
                if places.isdisjoint(known) and any(map(self._exists, places)):
                    raise self._refusal(
                        line,
                        f"it is unclear whether {one_line(name, 80)} is in scope. If it is, give it an entry of its "
                        "own. If not, speak of it in another section, and list no folder that holds it.",
                    )
        return scope

    def _section(self) -> list[Node]:
        document = Node(MarkdownIt().enable("table").parse(self.text))
        headings = [block for block in document.children if block.type == "heading"]
        for title in (_TITLE, _SHORT_TITLE):
            match [heading for heading in headings if title.match(heading.children[0].content)]:
                case [heading]:
                    return _below(heading)
                case [_, second, *_]:
                    raise self._refusal(_span(second).start, "this is a second heading for the scope. Keep one.")
        for line, text in enumerate(self._lines):
            if _TITLE.match(text):
                raise self._refusal(line, "this is not read as a heading. Write: ## Files in scope")
        return []

    def _entries(self, block: Node) -> Sequence[Node]:
        """A list's items or a table's rows."""
        if block.type in ("bullet_list", "ordered_list"):
            for item in block.children:
                self._require_indented(_span(item))
            return block.children
        if block.type == "table":
            rows = [row for body in block.children[1:] for row in body.children]
            if not (strays := [row for row in rows if "|" not in self._lines[_span(row).start]]):
                return rows
            block = strays[0]
        elif block.type == "hr" or (block.type == "html_block" and _COMMENT.fullmatch(block.content)):
            return ()
        raise self._refusal(
            _span(block).start,
            "only a list or table of paths may stand under the heading of the scope. "
            "Make this an item, such as - `src/`, or move it to another section, such as ## Notes.",
        )

    def _require_indented(self, item: range) -> None:
        """Markdown joins a line such as "Never edit:" to the item above it, and goes on with the same list."""
        first, *rest = (text.expandtabs(4) for text in self._lines[item.start : item.stop])
        for line, text in enumerate(rest, item.start + 1):
            if text.strip() and _indent(text) <= _indent(first) and not _COMMENT.fullmatch(text):
                raise self._refusal(line, "indent this if it describes the path above, or move it to another section.")

    def _paths(self, entry: Node) -> list[str]:
        opening = (node for block in entry.children[:1] if block.type in ("paragraph", "td") for node in block.walk())
        pieces = (node for node in opening if node.type in ("text", "code_inline") and node.content.strip())
        paths = list[str]()
        while (piece := next(pieces, None)) and piece.type == "code_inline":
            paths.append(piece.content.strip())
            if not ((after := next(pieces, None)) and _BETWEEN_PATHS.fullmatch(after.content.strip())):
                break
        if not (paths := paths or self._bare_path(entry)):
            raise self._refusal(_span(entry).start, "begin each entry of the scope with a path in backticks: `src/`")
        if _FORBIDDING.search(_plain(entry)):
            raise self._refusal(
                _span(entry).start, "every path listed here may be changed. Put what must not be in another section."
            )
        return paths

    def _bare_path(self, entry: Node) -> list[str]:
        """Without backticks, only the file's being there shows that it is one."""
        opening = (block.children[0].content for block in entry.children[:1] if block.type in ("paragraph", "td"))
        word = _BARE_PATH.match(next(opening, ""))
        if not (word and (word["apart"] is not None or re.search("[./]", word["path"]))):
            return []  # In "tests must pass", the first word is no path.
        return [word["path"]] if any(map(str.isalnum, word["path"])) and self._exists(word["path"]) else []

    def _exists(self, pattern: str) -> bool:
        return finds_any(self.folder, pattern, deep=False)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def _refusal(self, line: int, reason: str) -> InputError:
        return InputError(f"{self.name}, line {line + 1} ({one_line(self._lines[line], 50)!r}): {reason}")


def _below(heading: Node) -> list[Node]:
    """Up to the next heading of its level or a higher one."""
    following = heading.siblings[heading.siblings.index(heading) + 1 :]
    return list(takewhile(lambda block: block.type != "heading" or block.tag > heading.tag, following))


def _names_in(entry: Node) -> Iterator[tuple[int, str]]:
    """Whatever is in backticks, and each word with a dot or slash, with the line where its paragraph begins."""
    for inline in (node for node in entry.walk() if node.type == "inline"):
        quoted = [node.content.strip() for node in inline.walk() if node.type == "code_inline"]
        prose = " ".join(node.content for node in inline.walk() if node.type == "text")
        words = (word.rstrip(".") for word in re.findall(r"[\w.*/-][\w.*/\[\]-]*", prose))
        for name in (*quoted, *(word for word in words if "." in word or "/" in word)):
            if any(map(str.isalnum, name)) and not isabs(name):
                yield _span(inline).start, name


def _plain(entry: Node) -> str:
    """Its text, without emphasis or line breaks."""
    inlines = (node.content.replace("*", "").replace("_", "") for node in entry.walk() if node.type == "inline")
    return " ".join(". ".join(inlines).split())


def _span(node: Node) -> range:
    assert node.map
    return range(*node.map)


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
