"""The dashboard in real Chromium. With SCREENSHOTS set to a folder, each view is pictured there."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.project import HOSTILE, fill, route_parcels, solved

pytestmark = pytest.mark.slow
expect.set_options(timeout=20_000)


@pytest.fixture
def page(served):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, troubles = browser.new_page(viewport={"width": 1360, "height": 860}), []
        page.on("pageerror", troubles.append)
        page.on("request", lambda request: request.url.startswith(served.url) or troubles.append(request.url))
        page.goto(served.dashboard)
        yield page
        browser.close()
    assert troubles == []


def apart(work, *arguments):
    """Playwright keeps an event loop running on this thread."""
    with ThreadPoolExecutor() as thread:
        return thread.submit(work, *arguments).result()


def visit(page, place, text):
    page.evaluate("place => location.hash = place", f"#/{place}")
    sees(page, text, place)


def sees(page, text, picture=""):
    expect(page.locator("main")).to_contain_text(text)
    assert (page.locator("main img").count(), re.findall("undefined|NaN|\\[object", page.inner_text("main"))) == (0, [])
    if picture and (folder := os.environ.get("SCREENSHOTS")):
        page.screenshot(path=f"{folder}/{re.sub(r'[^a-z]+', '-', picture)[:24]}.png")


def press(page, label, *, confirmed=False):
    page.get_by_role("button", name=label).click()
    if confirmed:
        page.locator("dialog").get_by_role("button", name=label).click()


def test_an_empty_project_says_how_to_begin_and_the_keyboard_works(page, served):
    sees(page, "No runs yet", "empty")
    assert served.token not in page.url
    for key, text in enumerate(
        ["New solve", "No candidates", "No traces", "No sessions", "No missions", "No experiment", "No simulations"], 2
    ):
        page.keyboard.press(str(key))
        sees(page, text)
    page.keyboard.press("1")
    sees(page, "No runs yet")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    sees(page, "Preview shows")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    press(page, "Theme")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.evaluate("localStorage.token = 'old'")
    page.goto(f"{served.url}/?again")
    sees(page, "needs its token", "token")
    page.get_by_label("Token").fill(served.token)
    press(page, "Open")
    sees(page, "No runs yet")


def test_every_view_shows_text_as_text(kit, stage, page):
    made = apart(fill, kit, stage)
    sees(page, "promoted", "runs")
    views = {
        "run/first": HOSTILE,
        "run/first/lineage": "The starting context",
        "run/first/changes": "+ - Send apples",
        "run/first/changes/1": "generation 1",
        "run/first/cases": "Fixed: ",
        "run/first/selection": "Compaction cache",
        "run/first/session": "No such parcel.",
        "candidates": "deprecated",
        f"candidates/{made.finalist}": "Passes.",
        "traces": HOSTILE,
        f"trace/{made.trace}": "Be brief.",
        "sessions": "2 tool call",
        "missions": HOSTILE,
        f"missions/{made.mission}": "Every check passed.",
        "experiment": "80 kb",
        "simulations": "support desk",
        f"simulations/{made.simulation}": "What moves score most",
        "run/absent": "no run or scenario",
    }
    for place, text in views.items():
        visit(page, place, text)
    page.emulate_media(color_scheme="dark")
    visit(page, "run/first", "Gain")
    sees(page, "Gain", "dark")
    page.set_viewport_size({"width": 400, "height": 800})
    sees(page, "Gain", "narrow")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

    visit(page, f"trace/{made.trace}", "Messages")
    press(page, "Thumbs down")
    sees(page, "Thumbs down")
    page.get_by_label("What it should have said").fill("Tomorrow.")
    press(page, "Save correction")
    sees(page, "correction: Tomorrow.")
    assert apart(kit.json, "traces", "list", "--with-feedback")["traces"][0]["feedback"] == [
        "thumbs down",
        "correction Tomorrow.",
    ]


def test_a_promotion_is_rolled_back_and_made_again(kit, stage, page):
    apart(solved, kit, stage)
    visit(page, "run/first", "is now active")
    press(page, "Roll back", confirmed=True)
    sees(page, "no longer active")
    assert not apart(kit.json, "show", "depots", "--best")["proven"]
    press(page, "Promote", confirmed=True)
    sees(page, "is now active")
    assert apart(kit.json, "show", "depots", "--best")["proven"]


def test_a_solve_is_started_from_a_file_and_watched(kit, stage, page):
    route_parcels(kit, stage, 0.15)
    visit(page, "solve", "New solve")
    page.get_by_label(re.compile("^Goal")).fill("Name the depot.")
    page.get_by_label("Examples").set_input_files(kit.write("bad.csv", "a,b,c\n1,2,3\n"))
    press(page, "Preview")
    sees(page, "cannot tell which column")
    page.get_by_label("Examples").set_input_files("parcels.jsonl")
    press(page, "Preview")
    sees(page, "sealed for the proof", "plan")
    press(page, "Start")
    sees(page, "Score in each race", "running")
    press(page, "Pause")
    sees(page, "paused")
    route_parcels(kit, stage)
    press(page, "Resume")
    sees(page, "Promoted: ")
