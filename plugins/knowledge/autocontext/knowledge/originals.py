"""A text that an application sends, whose place a component takes."""

import re

import attrs

_SENTENCE = re.compile(r".+?(?:[.!?]\s+|\n\s*|$)", re.DOTALL)


@attrs.frozen
class Original:
    component: str
    text: str
    frame: tuple[str, ...] = ()
    """If `text` is only a stretch of a prompt that varies: all the sentences that do not."""
    length: int = 0
    """That prompt's number of sentences, unless that varies too."""
    tool: str = ""
    """The tool that it describes. Without one, it is a system prompt."""

    def is_in(self, sent: str) -> bool:
        if not (self.frame and self.text in sent):
            return sent.strip() == self.text.strip()
        found = [sentence.strip() for sentence in sentences(sent.strip())]
        rest = iter(found)
        return self.length in (0, len(found)) and all(sentence in rest for sentence in self.frame)

    def replaced_in(self, sent: str, text: str) -> str:
        """What follows must not read as part of the last lesson."""
        before, _, after = sent.partition(self.text) if self.text else ("", "", "")
        grown = after.strip() and text.count("\n") > self.text.count("\n")
        return f"{before}{text}\n\n{after.lstrip()}" if grown else before + text + after


def sentences(text: str) -> list[str]:
    """Or lines, each with the space after it."""
    return _SENTENCE.findall(text)
