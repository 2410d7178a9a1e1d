"""`newsclf demo` in a real browser."""

import csv
import json
import random
import re
import shutil
from contextlib import ExitStack
from io import BytesIO
from itertools import combinations

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from serving import serving
from test_workbooks import cells, typed_workbook
from toy import EXAMPLES, TOPICS, toy_rows, write_csv

import newsclf

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<img src=x onerror=alert(1)> {{ x }} ${1+1} **b**"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
expect.set_options(timeout=20_000)
PHONE = {"width": 390, "height": 800}
DESKS = [f"customer_support_request_about_the_desk_{number:02}" for number in range(20)]


@pytest.fixture(scope="module")
def runs(trained, tmp_path_factory):
    """The server's `runs/`, with models from before it started."""
    runs = tmp_path_factory.mktemp("demo") / "runs"
    shutil.copytree(trained("logistic", True), runs / "several")
    config = json.loads((runs / "several/config.json").read_text())
    config["priors"], config["newsclf"]["thresholds"] = [0, 0, -12], [0.9, 0.8, 0.15]
    (runs / "several/config.json").write_text(json.dumps(config))
    rng, quick = random.Random(0), {"model.kind": "naive_bayes", "data.validation_share": 0.3}
    words = [chr(0x4E00 + number) for number in range(60)]
    texts = ["".join([words[number % 20], *rng.choices(words, k=50)]) for number in range(400)]
    newsclf.train({"text": texts, "label": DESKS * 20}, quick, out=runs / "desks")
    return runs


@pytest.fixture(scope="module")
def server(trained, runs):
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("HF_HUB_CACHE", str(runs.parent / "no-downloads"))
        running = stack.enter_context(serving(runs.parent, "-m", "newsclf", "demo", trained("cnn")))
        patch.undo()
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def visit(browser, server):
    """One page serves every test, since it takes seconds to load. Gives it, and a list of its faults."""
    page, faults = browser.new_page(), []
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url))
    page.goto(server.url)
    return page, faults


@pytest.fixture
def page(visit):
    """The app, at Classify with the served model. It must run no user's script, and ask no other host for anything."""
    page, faults = visit
    page.set_viewport_size({"width": 1280, "height": 800})
    open_tab(page, "Classify")
    choose(page, "Model", "model")
    expect(page.get_by_role("heading", level=1)).to_have_text("model")
    yield page
    assert not faults


def classify(page, text):
    page.get_by_role("textbox", name="Text", exact=True).fill(text)
    page.get_by_role("button", name="Classify", exact=True).click()
    expect(page.locator(".nc-marked").first).to_have_text(text)


def upload(page, tab, path):
    open_tab(page, tab)
    box = page.locator(f"#{tab.lower()}-upload")
    expect(box).to_be_visible()
    if box.get_by_label("Clear").count():
        with page.expect_response(re.compile("queue/join")):
            box.get_by_label("Clear").click()
    box.locator("input[type=file]").set_input_files(path)


def choose(page, name, option):
    page.get_by_label(name, exact=True).locator("visible=true").click()
    page.get_by_role("option", name=option, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def boxes(locator):
    """Where those of the elements are that are drawn."""
    found = locator.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    return [box for box in found if box["width"]]


def test_classify_a_text_and_a_file_then_look_at_the_model(page, tmp_path):
    classify(page, f"{EXAMPLES['Sports']} {MARKUP}")
    expect(page.locator("#verdicts .nc-verdict")).to_have_text("Sports")
    expect(page.locator(".nc-marked .nc-for", has_text="cricket")).to_be_visible()
    page.get_by_role("button", name="Distant planet").click()
    expect(page.locator(".nc-marked")).to_contain_text("Telescope finds")

    rows = [("001", EXAMPLES["Science"]), ("NA", f"{EXAMPLES['Sports']}\n{MARKUP}"), ("=1+1", EXAMPLES["Business"])]
    upload(page, "File", write_csv(tmp_path / "inbox.csv", rows, ("id", "story")))
    expect(page.locator("#file-summary")).to_contain_text("Labels of 3 rows")
    expect(page.locator("#file-summary")).to_contain_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_text("Download the result").click()
    assert download.value.suggested_filename == "inbox-labelled.csv"
    with download.value.path().open(newline="", encoding="utf-8") as file:
        found = [(row["id"], row["predicted_label"]) for row in csv.DictReader(file)]
    assert found == [("001", "Science"), ("NA", "Sports"), ("'=1+1", "Business")]

    page.get_by_role("tab", name="Model").click()
    expect(page.locator(".js-plotly-plot:visible")).to_have_count(2)
    expect(page.locator('.modebar-btn[data-title="Pan"]').first).to_be_attached()
    expect(page.locator('.modebar-btn[data-title^="Share"]')).to_have_count(0)
    page.get_by_role("tab", name="Words").click()
    page.get_by_placeholder("Type a word").fill("cricket")
    page.keyboard.press("Enter")
    expect(page.locator("#nearest")).to_contain_text("Nearest to “cricket”")


def test_a_workbook_comes_back_whole(page, tmp_path):
    upload(page, "File", book := typed_workbook(tmp_path / "book.xlsx"))
    for said in ("Labels of 5 rows", "1 row with no text", "sheets 'North', 'South', not 'Totals'"):
        expect(page.locator("#file-summary")).to_contain_text(said)
    with page.expect_download() as download:
        page.get_by_text("Download the result").click()
    download.value.save_as(result := tmp_path / download.value.suggested_filename)
    assert result.name == "book-labelled.xlsx" and cells(book).items() < cells(result).items()
    assert cells(result)["South", "D3"][0] == "Sports"
    shown = page.locator("#file-summary tr", has=page.get_by_text("South 3", exact=True))
    expect(shown).to_contain_text("Sports")


def test_a_file_has_its_notes_and_rows_and_no_stale_result(page, tmp_path):
    summary = page.locator("#file-summary")
    upload(page, "File", write_csv(tmp_path / "odd.csv", [("7", EXAMPLES["Sports"])], ("6", EXAMPLES["Science"])))
    expect(summary).to_contain_text("If there is one, say so under “First row”.")
    expect(summary.locator("td:first-child")).to_have_text([re.compile("^[23]$")] * 2)  # below the download's header
    page.get_by_label("number input for Give no label").fill("0.9")
    page.get_by_role("button", name="Classify the file").click()
    expect(page.get_by_text("Download the result")).to_be_visible()
    page.get_by_role("button", name="Reset to default value").click()
    expect(summary).to_contain_text("to use these settings")
    expect(page.get_by_text("Download the result")).to_be_hidden()
    upload(page, "Train", tmp_path / "odd.csv")
    expect(page.locator("#train-rows")).to_contain_text("Found no header row")


def test_charts_that_were_drawn_in_a_hidden_tab_fit(page):
    choose(page, "Model", "runs/several")
    open_tab(page, "Model")
    expect(page.locator(".js-plotly-plot:visible")).to_have_count(1)
    open_tab(page, "Classify")
    choose(page, "Model", "model")
    expect(page.locator(".js-plotly-plot", has_text="Epoch")).to_be_attached()
    open_tab(page, "Model")
    page.wait_for_function("""() => [...document.querySelectorAll(".nc-chart")].filter(
        box => box.clientWidth && Math.abs(box.querySelector(".main-svg").clientWidth - box.clientWidth) < 20
    ).length == 2""")


@pytest.mark.parametrize("where", ["app", "report"])
def test_confusions_can_be_read_on_a_wide_page_and_on_a_phone(page, browser, runs, where):
    if where == "app":
        choose(page, "Model", "runs/desks")
        open_tab(page, "Model")
    else:
        page = browser.new_page()
        page.goto((runs / "desks.report.html").as_uri())
        page.get_by_text("Settings", exact=True).click()
    expect(page.locator(".matrix [scope=col]")).to_have_text(DESKS)
    expect(page.locator(".confusion li").first).to_have_text(re.compile(r"desk_\d\d → \w+desk_\d\d"))
    page.set_viewport_size(PHONE)
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    assert boxes(page.locator(".matrix"))[0]["width"] > 280
    assert all(box["right"] <= PHONE["width"] for box in boxes(page.locator("td.bad, .nc-table td")))
    expect(page.locator(".nsewdrag").first).to_be_attached()
    assert page.locator(".js-plotly-plot").evaluate_all("all => all.every(chart => !chart._fullLayout.dragmode)")


def test_the_map_picks_out_the_listed_words_and_prints_none_over_another(page):
    page.set_viewport_size(PHONE)
    open_tab(page, "Words")
    page.get_by_role("radio", name="Euclidean").click()
    page.get_by_placeholder("Type a word").fill("crickets")
    page.keyboard.press("Enter")
    expect(page.locator("#nearest")).to_contain_text("no vector of its own")
    chart = page.locator(".js-plotly-plot:visible")
    expect(chart).to_contain_text("crickets")
    ringed = chart.evaluate("chart => chart.data.find(trace => trace.name == 'Nearest words').hovertext")
    assert [each.split()[0] for each in ringed] == page.locator("#nearest td:first-child").all_inner_texts()
    words, (area,) = boxes(chart.locator(".textpoint text")), boxes(chart.locator(".nsewdrag"))
    assert len(words) > 3 and all(area["left"] <= word["left"] and word["right"] <= area["right"] for word in words)
    for one, other in combinations(words, 2):
        sides = (("right", "left"), ("bottom", "top"))
        assert any(one[end] <= other[start] + 2 or other[end] <= one[start] + 2 for end, start in sides)


def test_several_labels_show_their_thresholds_and_any_can_be_explained(page):
    choose(page, "Model", "runs/several")
    card = page.locator("#verdicts .nc-card").first
    expect(card).to_contain_text("runs/several")
    classify(page, "orbit")
    expect(card.locator(".nc-bar", has_text="Sports")).to_contain_text("needs 15.0%")
    for label in ("Science", "Sports"):
        choose(page, "Label to explain", label)
        expect(card).to_contain_text(f"for and against {label}")
    expect(card.locator(".nc-marked .nc-for")).to_have_text("orbit")  # unlikely, but likelier than with no word


def test_the_text_box_suits_the_script(page):
    box = page.get_by_role("textbox", name="Text", exact=True)
    page.get_by_role("button", name="Distant planet").click()
    expect(box).to_have_value(re.compile("Telescope"))
    choose(page, "Model", "runs/desks")
    expect(box).to_be_empty()
    expect(page.get_by_role("button", name="Distant planet")).to_be_hidden()
    box.fill("مرحبا بالعالم")
    box.blur()
    ink = np.asarray(Image.open(BytesIO(box.screenshot())).convert("L")) < 128
    assert np.nonzero(ink)[1].min() > ink.shape[1] / 2


def test_label_a_file_then_carry_on_from_another_upload(page, runs, tmp_path):
    """No encoder can be downloaded, so the only suggestions are those of a model."""
    card, text, rows = page.locator(".nc-question"), page.locator(".nc-text"), dict(toy_rows(30))
    rows[f"{TOPICS['Science']} quasar {MARKUP}"] = "Science"
    upload(page, "File", inbox := write_csv(tmp_path / "pool.csv", [[each] for each in rows], ["story"]))
    page.get_by_role("button", name="Correct these rows").click()
    expect(card).to_contain_text("Least certain: 20 left")
    expect(text).to_have_text(page.locator("#file-summary .nc-prose").nth(1).text_content())
    page.get_by_role("button", name="Leave the list").click()
    expect(card).not_to_contain_text("left")

    def press(key, labelled):
        turn = card.get_attribute("data-state")
        page.keyboard.press(key)
        expect(card).not_to_have_attribute("data-state", turn)
        expect(card).to_contain_text(f"{labelled} of 31 labelled")

    expect(card.locator(".nc-accept")).to_be_enabled()
    first, suggested = text.text_content(), card.locator(".nc-accept bdi").text_content()
    press("Enter", 1)
    second = text.text_content()
    press("1", 2)
    press("u", 1)
    expect(text).to_have_text(second)
    press("s", 1)
    page.get_by_text("Add, rename or merge classes").click()
    page.get_by_label("New name").fill(MARKUP.replace("=", " "))
    page.get_by_role("button", name="Add the class").click()
    expect(card.locator("[data-key='4']")).to_be_visible()
    page.get_by_label("Search the texts").fill("quasar")
    page.keyboard.press("Enter")
    expect(card).to_contain_text("“quasar”: 1 left")
    expect(page.get_by_label("Search the texts")).not_to_be_focused()
    press("4", 2)
    expect(page.locator("#label-overview .nc-bar").last).to_have_text(re.compile(r"onerror.*\s1\s*$", re.S))
    answers = [json.loads(line) for line in (runs / "pool-labels/answers.jsonl").read_text().splitlines()]
    assert [(each["text"], each["label"]) for each in answers[:2]] == [(first, suggested), (second, None)]

    page.get_by_role("button", name="Label every row").click()
    with page.expect_download() as download:
        page.get_by_text("Download the labelled file").click()
    download.value.save_as(result := tmp_path / download.value.suggested_filename)
    assert [cells(result)["Sheet1", place][0] for place in ("B32", "C32")] == [answers[2]["label"], "person"]
    page.get_by_text("Open a file to label").click()
    upload(page, "Label", inbox)
    expect(page.locator("#label-rows")).to_contain_text("First rows")
    turn = card.get_attribute("data-state")
    page.get_by_role("button", name="Start labelling").click()
    expect(card).not_to_have_attribute("data-state", turn)
    expect(card).to_contain_text("2 of 31 labelled")
    assert page.get_by_role("tab").all_inner_texts() == ["Classify", "File", "Model", "Words", "Label", "Train"]


def test_one_run_goes_at_a_time_and_any_page_can_stop_it(page, browser, server, runs, toy_csv):
    other = browser.new_page()
    other.goto(server.url)
    for each in (page, other):
        upload(each, "Train", toy_csv)
        expect(each.locator("#train-rows")).to_contain_text("First rows")
    choose(page, "Preset or model kind", "mlp")
    page.get_by_role("button", name="Start training").dblclick()
    expect(page.locator("#train-status")).to_contain_text("Training runs/toy,")
    other.get_by_role("button", name="Start training").click()
    expect(other.locator("#train-status")).to_contain_text("Training runs/toy,")
    other.get_by_role("button", name="Stop").click()
    for each in (page, other):
        expect(each.locator("#train-status")).to_have_text("Stopped.")
    assert not list(runs.glob("toy*"))

    other.get_by_role("button", name="Start training").click()  # balanced, whose encoder cannot be downloaded
    expect(other.locator("#train-status .nc-problem")).to_contain_text("The fast preset needs no download.")
    expect(other.locator("#train-status")).not_to_contain_text(re.compile("--|embeddings"))
    assert not list(runs.glob("toy*"))
    other.close()


def test_a_run_and_its_model_outlive_the_page(page, runs, tmp_path):
    rows = [
        (text, MARKUP if label == "Sports" else label, number % 2) for number, (text, label) in enumerate(toy_rows())
    ]
    # Named like a recipe, with columns that a command line or YAML would misread.
    upload(page, "Train", write_csv(tmp_path / "mine.yaml", rows, ("--out=x", "[no]", "batch")))
    expect(page.locator("#train-rows")).to_contain_text("Choose the text and label columns")
    choose(page, "First row", "Is data")
    expect(page.locator("#train-rows")).to_contain_text("column_3")
    choose(page, "First row", "Names the columns")
    expect(page.locator("#train-rows")).not_to_contain_text("column_3")
    choose(page, "Label column", "[no]")
    page.keyboard.press("Escape")
    choose(page, "Preset or model kind", "naive_bayes")
    page.get_by_role("button", name="Start training").click()
    expect(page.locator("#train-status")).to_contain_text("Training runs/mine")
    page.reload()
    open_tab(page, "Train")
    expect(page.locator("#train-status")).to_contain_text(
        re.compile(r"Trained runs/mine.*95% interval.*'--out=x'", re.S)
    )
    page.get_by_role("button", name="Try the model").click()
    classify(page, EXAMPLES["Sports"])
    expect(page.locator("#verdicts .nc-verdict")).to_have_text([MARKUP, "Sports"])

    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("runs/mine")
    open_tab(page, "Train")
    expect(page.locator("#train-status")).to_contain_text("Trained runs/mine")
    upload(page, "File", write_csv(tmp_path / "inbox.csv", [[EXAMPLES["Sports"]]], ["text"]))
    expect(page.locator("#file-summary")).to_contain_text("by the model runs/mine")
