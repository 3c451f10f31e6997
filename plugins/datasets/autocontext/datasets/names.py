"""What people call their columns."""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CONVERSATIONS = _names("messages conversation turns")
INPUTS = CONVERSATIONS | _names(
    "input inputs input_text question text message query prompt utterance sentence ticket review problem "
    "request content body instruction context passage document customer_message user_message user_input q "
    "question_text stem"
)
STATED_EXPECTED = _names(
    "expected expected_output expected_answer expected_label gold gold_label ground_truth correct_answer ideal"
)
"""These outrank the names below, which may hold what a model once said."""
EXPECTED = STATED_EXPECTED | _names(
    "answer label labels output target category class intent sentiment reference response completion solution a"
)
OPTION = re.compile(r"[a-j]|(?:option|choice)_?(?:[a-j]|\d\d?)")
OPTION_LISTS = _names("options choices")
"""Of a multiple-choice question."""
USER_SESSION, NEVER_QUOTE = "user_session", "never_quote"
"""They take effect without being named: the first groups the rows, and the second keeps a row out of prompts."""
BOOKKEEPING = _names(f"id index idx row no # uuid notes note {USER_SESSION} {NEVER_QUOTE}")
KNOWN = INPUTS | EXPECTED | BOOKKEEPING
