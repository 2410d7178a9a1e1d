"""`newsclf demo` in a real browser."""

import csv
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving
from test_workbooks import cells, typed_workbook
from toy import EXAMPLES, toy_rows, write_csv

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<img src=x onerror=alert(1)> {{ x }} ${1+1} **b**"
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("demo"), "-m", "newsclf", "demo", trained("cnn")) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, server):
    """The app, open. It must run no user's script, and ask no other host for anything."""
    page, faults = browser.new_page(), []
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda sent: sent.url.startswith((server.url, "data:", "blob:")) or faults.append(sent.url))
    page.goto(server.url)
    yield page
    page.close()
    assert not faults


def classify(page, text):
    page.get_by_role("textbox", name="Text", exact=True).fill(text)
    page.get_by_role("button", name="Classify", exact=True).click()
    expect(page.locator(".nc-marked").first).to_have_text(text)


def upload(page, tab, path):
    page.get_by_role("tab", name=tab).click()
    page.locator(f"#{tab.lower()}-upload input[type=file]").set_input_files(path)


def choose(page, name, option):
    page.get_by_label(name).click()
    page.get_by_role("option", name=option, exact=True).click()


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
    expect(page.locator(".js-plotly-plot:visible")).to_have_count(3)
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


def test_train_a_model_that_only_this_visitor_sees(page, server, tmp_path):
    rows = [
        (text, MARKUP if label == "Sports" else label, number % 2) for number, (text, label) in enumerate(toy_rows())
    ]
    # Named like a recipe, with columns that a command line or YAML would misread.
    upload(page, "Train", write_csv(tmp_path / "mine.yaml", rows, ("--out=x", "[no]", "batch")))
    expect(page.locator("#train-status")).to_contain_text("Choose the text and label columns")
    choose(page, "First row", "Is data")
    expect(page.locator("#train-status")).to_contain_text("column_3")
    choose(page, "First row", "Names the columns")
    expect(page.locator("#train-status")).not_to_contain_text("column_3")
    choose(page, "Label column", "[no]")
    page.keyboard.press("Escape")
    choose(page, "Preset or model kind", "naive_bayes")
    page.get_by_role("button", name="Start training").click()
    expect(page.locator("#train-status")).to_contain_text("3 classes")
    page.get_by_role("button", name="Try the model").click(timeout=120_000)
    classify(page, EXAMPLES["Sports"])
    expect(page.locator("#verdicts .nc-verdict")).to_have_text([MARKUP, "Sports"])
    assert (server.log.parent / "runs" / "mine" / "config.json").is_file()

    page.reload()  # a new visitor
    classify(page, EXAMPLES["Sports"])
    expect(page.locator("#verdicts .nc-verdict")).to_have_text(["Sports"])


def test_stop_ends_a_run_and_leaves_nothing_behind(page, server, toy_csv):
    upload(page, "Train", toy_csv)
    expect(page.locator("#train-status")).to_contain_text("First rows")
    choose(page, "Preset or model kind", "logistic")
    page.get_by_role("button", name="Start training").click()
    expect(page.locator("#train-status")).to_contain_text("3 classes")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#train-status")).to_have_text("Stopped.")
    for _ in range(100):
        if not (left := list((server.log.parent / "runs").glob("toy*"))):
            break
        page.wait_for_timeout(100)
    assert not left
