"""Each action of the app, from the click to the result in headless Chromium, with the server's peak memory so far."""

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from common import LONG_TEXT_WORDS, parser, print_header, print_row, seconds, small_and_large
from playwright.sync_api import Page, expect, sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import serving


def actions(page: Page, data: Path, scratch: Path) -> Iterator[tuple[str, Callable[[], None]]]:
    inputs = small_and_large(data, scratch)
    item, long_text = (text for _, _, text in inputs)

    def press(name: str, role: str = "button") -> None:
        page.get_by_role(role, name=name, exact=True).click()

    def choose(name: str, option: str) -> None:
        page.get_by_label(name).click()
        press(option, "option")

    def classify(text: str) -> None:
        page.get_by_role("textbox", name="Text", exact=True).fill(text)
        press("Classify")
        expect(page.locator(".nc-marked").first).to_contain_text(text[-40:])

    def upload(tab: str, path: Path, result: str) -> None:
        page.locator(f"#{tab}-upload input[type=file]").set_input_files(path)
        expect(page.get_by_text(result)).to_be_visible()

    def press_for(name: str, result: str, role: str = "button") -> None:
        press(name, role)
        expect(page.locator(f"{result}:visible").first).to_be_visible()

    yield "Classify and explain a news item", lambda: classify(item)
    yield f"The same, {LONG_TEXT_WORDS:,} words", lambda: classify(long_text)
    yield "Open Model", lambda: press_for("Model", ".js-plotly-plot", "tab")
    yield "Open Words", lambda: press_for("Words", ".scatterlayer .trace", "tab")
    yield "Draw the 3D map", lambda: press_for("3D (t-SNE)", "#scene canvas", "radio")
    for rows, path, _ in inputs:
        size = f"{rows:,} rows"
        page.reload()
        press("File", "tab")
        yield f"File to CSV, {size}", lambda path=path: upload("file", path, "Download the result")
        choose("Download as", "Excel")
        expect(page.get_by_text("Download the result")).to_be_hidden()
        yield f"File to Excel, {size}", lambda: press_for("Classify the file", ':text("Download the result")')
    for rows, path, _ in inputs:  # last, since a new model becomes the chosen one
        size = f"{rows:,} rows"
        page.reload()
        press("Train", "tab")
        yield f"Train: upload {size}", lambda path=path: upload("train", path, "First rows")
        choose("Preset or model kind", "fast preset")
        yield f"Train `fast`, {size}", lambda: press_for("Start training", ':text-is("Try the model")')


def main(data: Path, model: Path, scratch: Path) -> None:
    expect.set_options(timeout=120_000)
    with serving(scratch, "-m", "newsclf", "demo", model.resolve()) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.url)
        expect(page.get_by_role("button", name="Classify", exact=True)).to_be_visible()
        print_header("Action", "Seconds", "Server's peak MB")
        for name, action in actions(page, data, scratch):
            elapsed = seconds(action)
            peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0]
            print_row(name, f"{elapsed:.1f}", f"{int(peak) / 1024:,.0f}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("model", type=Path, help="a model with word vectors")
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(given.data, given.model, Path(folder))
