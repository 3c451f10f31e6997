"""Telling an app's steady text from today's date."""

from datetime import date

import pytest

from autocontext.evolve import Overheard, probing
from autocontext.models import Reply

ADVICE = "You advise on parcels."


@pytest.mark.parametrize(
    ("sentence", "steady"),
    [
        ("Use the 2031 price list.", True),
        ("The offer ends on 30 May 2031.", True),
        ("Rates changed on 2031-05-02.", True),
        ("Today is 2031-05-17T09:30.", False),
        ("Saturday, May 17th, 2031.", False),
        ("Hoy es 18 de mayo de 2031.", False),
        ("05/16/2031", False),
        ("Build 20310517.", False),
        ("It is currently 2031.", False),
        ("2031年5月17日", False),
        ("As of May 2031.", False),
        ("The current year is 2031.", False),
    ],
)
def test_a_year_alone_is_not_todays_date(monkeypatch, sentence, steady):
    monkeypatch.setattr(probing, "date", type("Day", (), {"today": lambda: date(2031, 5, 17)}))
    prompt = f"{ADVICE}\n{sentence}"
    [found] = probing.originals_in([[Overheard(prompt, {}, "", False, Reply(""))]] * 2)
    assert found.text == (prompt if steady else ADVICE)
