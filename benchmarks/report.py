"""How long the HTML report of 10,000 trials takes to write, open and search: python benchmarks/report.py"""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from steelyard import Case, export, open_run, run
from steelyard.graders import answer

rng = random.Random(0)
WORDS = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(5000)]


async def reply(prompt):
    """About 2 kB of text, and mostly the right answer."""
    text = " ".join(rng.choices(WORDS, k=300))
    number = int(prompt.split()[-1])
    if rng.random() < 0.1:
        number += 1
    return f"{text}\n{number}"


def timed(action, clock=time.perf_counter):
    start = clock()
    action()
    return clock() - start


def visit(browser, file):
    """The seconds that each step of one visit takes."""
    page = browser.new_page()

    def open_page():
        page.goto(file.as_uri())
        page.wait_for_selector("#grid tbody tr")

    def open_case():
        page.click("#grid tbody a")
        page.wait_for_selector(".pane")

    def search():
        page.fill("#search", "say 4999")
        page.get_by_text("1 of 1 shown").wait_for()

    seconds = {"open": timed(open_page)}
    seconds["open, renderer's CPU"] = renderer_cpu_seconds(page)
    seconds["first case"] = timed(open_case)
    page.keyboard.press("Escape")
    seconds["first search"] = timed(search)
    page.close()
    return seconds


def renderer_cpu_seconds(page):
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    metrics = tools.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def main(folder):
    cases = [Case(f"case-{n}", f"say {n}", [answer(n)]) for n in range(5000)]
    run(cases, {"before": reply, "after": reply}, out=folder / "run")

    file = folder / "report.html"
    writing = timed(lambda: file.write_text(open_run(folder / "run").render("html")), time.process_time)
    print(f"write: {writing:.2f} s of CPU, {file.stat().st_size / 1e6:.1f} MB")

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(chromium, file) for _ in range(5)]
    for step in visits[0]:
        seconds = [each[step] for each in visits]
        print(f"{step}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")

    exporting = timed(lambda: export(folder / "run", folder / "copy"), time.process_time)
    print(f"export: {exporting:.2f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
