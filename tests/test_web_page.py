"""The web page, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.collections import Collection, lines_in
from tests.support.pages import Letter
from tests.support.processes import client_of, program

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program("chromium")) as started:
        yield started


@pytest.fixture
def tab(browser):
    """It fails the test on a script's error, a dialog, or a request to anywhere but the gateway."""
    with browser.new_context(viewport={"width": 1300, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
        page.on("request", lambda sent: re.match(r"(blob:)?http://127\.0\.0\.1:", sent.url) or faults.append(sent.url))
        yield page
        assert faults == []


@pytest.fixture
def opened(served, tab, letter):
    collection = Collection(served.client)
    collection.page_id = collection.add({"one.jpg": letter.jpeg}, stages="")["one.jpg"]
    tab.goto(f"{served.url}/#collection={collection.id}&page={collection.page_id}")
    expect(tab.locator(".canvas image")).to_have_attribute("href", re.compile("^blob:"))
    return collection


def drop(tab, files):
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of Object.entries(files))
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    tab.evaluate(script, {name: list(content) for name, content in files.items()})


def test_a_dropped_scan_shows_progress_and_opens_and_a_bad_one_says_why(served, tab, letter):
    tab.goto(served.url)
    tab.get_by_role("button", name="New collection").click()
    tab.get_by_label("collection's name").fill(MARKUP)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text(MARKUP)
    drop(tab, {f"{MARKUP}.jpg": letter.jpeg})
    expect(tab.get_by_role("progressbar")).to_be_visible()
    expect(tab.locator(".transcript")).to_contain_text("ounces")
    expect(tab.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.jpg")
    tab.get_by_role("link", name="Oakgall").click()
    tab.locator("input[type=file]").set_input_files({"name": "bad.jpg", "mimeType": "image/jpeg", "buffer": b"no"})
    expect(tab.locator("#uploads .error")).to_contain_text("bad.jpg")


def test_scan_and_text_are_linked_and_can_be_zoomed_viewed_and_downloaded(opened, tab):
    canvas, page = tab.locator(".canvas"), opened.page(opened.page_id)
    tab.locator("span.word").nth(2).hover()
    expect(tab.locator("polygon.word").nth(2)).to_have_class(re.compile("lit"))
    tab.locator("polygon.word").nth(5).hover()
    expect(tab.locator("span.word.lit")).to_have_text(lines_in(page)[0]["words"][5]["text"])
    whole = canvas.get_attribute("viewBox")
    tab.mouse.wheel(0, -400)
    expect(canvas).not_to_have_attribute("viewBox", whole)
    tab.get_by_role("button", name="fit").click()
    expect(canvas).to_have_attribute("viewBox", whole)
    for view in ("enhanced", "binarized", "original"):
        shown = canvas.locator("image").get_attribute("href")
        tab.get_by_role("button", name=view).click()
        expect(canvas.locator("image")).not_to_have_attribute("href", shown)
    expect(tab.locator(".date")).to_contain_text(str(page["dating"]["year"]))
    with tab.expect_download() as download:
        tab.get_by_label("Download").select_option("Text")
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("one.txt", page["text"] + "\n")


def test_doubtful_words_are_marked_and_a_distribution_is_plotted(opened, tab):
    page = opened.page(opened.page_id)
    for line in lines_in(page):
        for word in line["words"]:
            word["confidence"] = 0.2 if word["text"] == "ounces" else 0.9

    def shown_with(distribution):
        page["dating"] = {"year": 1510, "earliest": 1490, "latest": 1530, "distribution": distribution}
        tab.route(f"**/pages/{opened.page_id}", lambda route: route.fulfill(json={"pages": [page]}))
        tab.reload()
        expect(tab.locator(".date .interval")).to_be_visible()
        return tab.locator(".date .distribution").count()

    assert (shown_with(None), shown_with({"first_year": 1475, "step_years": 25, "chances": [0.2, 0.7, 0.1]})) == (0, 1)
    expect(tab.locator(".transcript .doubtful")).to_have_text(["ounces"])


def test_lines_are_corrected_by_keyboard_and_a_stale_edit_loses_nothing(opened, tab):
    rows, lines = tab.locator(".transcript li"), lines_in(opened.page(opened.page_id))
    rows.first.focus()
    for key in ("Enter", "Control+a"):
        tab.keyboard.press(key)
    tab.keyboard.type(f"{MARKUP}\n")
    expect(rows.first).to_have_class(re.compile("corrected"))
    expect(rows.first).to_have_text(MARKUP)
    expect(tab.get_by_label("Line 2")).to_be_focused()
    tab.keyboard.type("discarded")
    tab.keyboard.press("Escape")
    expect(rows.nth(1)).to_have_text(lines[1]["text"])
    opened.correct(opened.page_id, lines[2]["id"], "theirs")
    for key in ("ArrowDown", "Enter", "Control+a"):
        tab.keyboard.press(key)
    tab.keyboard.type("mine\n")
    expect(tab.get_by_role("alert")).to_contain_text("theirs")
    expect(tab.get_by_label("Line 3")).to_have_value("mine")
    tab.keyboard.press("Enter")
    expect(rows.nth(2)).to_have_text("mine")
    assert opened.page(opened.page_id)["text"].split("\n")[:3] == [MARKUP, lines[1]["text"], "mine"]


def test_hits_are_confirmed_in_bulk_and_found_by_shape(opened, tab):
    opened.add({"two.jpg": Letter(first_word=44).jpeg})
    box = tab.locator("polygon.word").nth(2).bounding_box()
    tab.get_by_role("button", name="Find this shape").click()
    tab.mouse.move(box["x"], box["y"])
    tab.mouse.down()
    tab.mouse.move(box["x"] + box["width"], box["y"] + box["height"], steps=3)
    tab.mouse.up()
    expect(tab.locator(".hits img").first).to_have_attribute("alt", re.compile("three ounces"))
    tab.get_by_role("searchbox").fill("ounces")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_contain_text("ounces")
    expect(tab.locator(".hits img").first).to_have_js_property("naturalHeight", 96)
    cards = tab.locator(".hits li")
    cards.nth(0).locator("input").click()
    cards.nth(1).locator("input").click(modifiers=["Shift"])
    tab.get_by_role("button", name="Confirm", exact=True).click()
    expect(tab.locator(".hits .confirmed")).to_have_count(2)
    count = cards.count()
    cards.nth(2).locator("img").click()
    tab.get_by_role("button", name="Reject").click()
    expect(tab.get_by_role("alert")).to_contain_text("1 hit rejected")
    assert [each["kind"] for each in opened.get("/labels")["labels"]] == ["rejected", "confirmed", "confirmed"]
    tab.get_by_role("button", name="Undo").click()
    expect(tab.get_by_role("button", name="Undo")).to_be_hidden()
    expect(cards).to_have_count(count)
    cards.first.get_by_role("link").click()
    expect(tab.locator(".transcript input:focus")).to_have_value(re.compile("ounces"))


def test_with_keys_it_asks_for_one(fleet, tab):
    key, gateway = fleet.key(), fleet.gateway()
    Collection(client_of(gateway.url, key), "Behind a key")
    tab.goto(gateway.url)
    tab.get_by_label("API key").fill(key)
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Behind a key")
