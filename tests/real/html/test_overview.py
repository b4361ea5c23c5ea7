"""The top of the HTML report: the verdict, and the tables and charts of each kind of run."""

import itertools
import json
import math
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from steelyard import open_run

from support import agents
from support.browser import (
    LAPTOP,
    PHONE,
    assert_fits_width,
    assert_on_first_screen,
    box,
    boxes,
    card,
    case_links,
    folder_of,
    words_broken_in,
)
from support.cli import echo, numbered_cases, steelyard, write
from support.real import AGENT_PATH
from support.server import Say, fail

pytestmark = pytest.mark.real
CATEGORIES = ["billing", "returns", "shipping", "accounts", "legal"]
OLD_PROMPT = "You route tickets.\nRead each with care.\nEnd with a number."
NEW_PROMPT = OLD_PROMPT.replace("with care", "quickly")


def write_suite(server, targets, **settings):
    defaults = {"model": "openai/mock", "base_url": server.url, "price": {"input": 3, "output": 15}}
    tables = {"cases_from": "cases.jsonl", "defaults": defaults, "targets": targets, **settings}
    return write("suite.toml", "".join(f"{name} = {agents.toml(table)}\n" for name, table in tables.items()))


def two_prompts(server, is_wrong, **settings):
    """`is_wrong` says which numbers the new prompt gets wrong."""

    def script(request):
        number = int(echo(request))
        is_new = "quickly" in request.messages[0]["content"]
        return f"queue {number + (is_new and is_wrong(number))}"

    server.script = script
    return write_suite(server, {"careful": {"system": OLD_PROMPT}, "quick": {"system": NEW_PROMPT}}, **settings)


def one_category_falls(server):
    rows = [{"id": f"c{n}", "prompt": f"say {n}", "answer": n, "category": CATEGORIES[n % 5]} for n in range(125)]
    write("cases.jsonl", rows)
    suite = two_prompts(server, lambda n: n % 5 == 4 and n < 65, every_case={"expect": {"contains": "queue"}})
    steelyard("run", suite, "--check", "--full", "--out", "run", code=1)


def test_the_first_screen_gives_the_verdict_the_reason_and_the_figures(show):
    page = show(one_category_falls)
    expect(page.locator("h1")).to_have_text("Gate failed.")
    expect(page.locator(".verdict")).to_contain_text("fell from 100.0% to 89.6%")
    expect(page.locator(".tiles > div").first).to_contain_text("100.0% → 89.6% -10.4 points")
    for screen in LAPTOP, PHONE:
        page.set_viewport_size(screen)
        assert_on_first_screen(page, "h1, .explanation, .verdict + .card .tiles > div")
        assert_fits_width(page)


def test_a_chosen_category_has_its_own_figures(show):
    page = show(one_category_falls)
    expect(card(page, "Score by check").locator("tbody .lead")).to_have_text(["-10.4", "+0.0"])
    link = card(page, "Pass rate by category").get_by_role("link").first
    link.click()
    expect(page.locator(".category:visible h3")).to_have_text("In legal")
    expect(page.locator(".category:visible .tiles > div").first).to_contain_text("100.0% → 48.0% -52.0 points")
    expect(page.locator("#grid thead th")).to_have_text(["25 cases", "careful100.0% 25/25", "quick48.0% 12/25"])
    expect(page.locator("#filters [value=worse]")).to_have_text("Got worse 13")
    page.select_option("#category", "billing")
    expect(page.locator(".category:visible .tiles > div").first).to_contain_text("100.0% → 100.0%")

    page.evaluate("history.back()")
    expect(page.locator(".category:visible h3")).to_have_text("In legal")
    page.evaluate("history.back()")
    expect(page.locator("#filters [value=all]")).to_have_text("All 125")
    expect(page.locator(".category:visible")).to_have_count(0)
    expect(link).to_be_in_viewport()


def test_an_interval_and_a_margin_are_drawn_to_scale(show):
    page = show(one_category_falls)
    rate = open_run(folder_of(page) / "run").report.comparisons[0].metrics["pass_rate"]
    row = page.locator(".changes tbody tr").first
    plot, span, margin = (box(row.locator(part)) for part in (".plot div", ".span", ".margin"))
    zero = plot["left"] + plot["width"] / 2
    per_point = span["width"] / (100 * (rate.high - rate.low))
    assert span["left"] == pytest.approx(zero + 100 * rate.low * per_point, abs=1)
    assert margin["right"] == pytest.approx(zero - 5 * per_point, abs=1)


def one_case_breaks(server):
    """The baseline of the second run comes from history."""
    numbered_cases(12)
    steelyard("run", two_prompts(server, lambda n: False, repeats=3), "--check", code=0)
    server.script = lambda request: str(int(echo(request)) + (b"Hurry" in request.raw and echo(request) == "3"))
    targets = {"careful": {"system": OLD_PROMPT}, "quick": {"system": "Hurry."}}
    steelyard("run", write_suite(server, targets, repeats=3), "--check", "--out", "run", code=1)


def test_a_broken_case_and_what_was_spent_and_saved(show):
    page = show(one_case_breaks)
    spent = json.loads(open_run(folder_of(page) / "run").render("json"))["spent"]
    figures = card(page, "Spent and saved").locator(".tiles > div")
    expect(figures.first).to_contain_text(f"{spent['requests']} requests")
    expect(figures.nth(1)).to_contain_text("saved by history")
    page.get_by_role("button", name="Broke 1").click()
    expect(case_links(page)).to_have_text(["c3"])
    page.locator(".verdict").get_by_role("link", name="c3").click()
    expect(page.locator(".pane header .badge")).to_have_text(["pass", "fail"])


def stops_early(server):
    rows = [{"id": f"c{n}", "prompt": f"say {n}", "answer": n, "category": CATEGORIES[n % 5]} for n in range(400)]
    write("cases.jsonl", rows)
    steelyard("run", two_prompts(server, lambda n: n % 2), "--check", "-j", 32, "--out", "run", code=1)


def test_an_early_stop_gives_one_pass_rate_or_the_reason(show):
    page = show(stops_early)
    expect(page.locator("h1")).to_contain_text("stopping early")
    of_pairs = page.locator(".tiles .both b").nth(1).inner_text()
    of_trials = page.locator("#grid .tally").last.inner_text().split()[0]
    reason = page.locator("#cases .caveat:visible", has_text="stopped early")
    expect(reason).to_have_count(int(of_pairs != of_trials))
    expect(card(page, "Spent and saved")).to_contain_text("saved by stopping early")

    page.select_option("#category", "legal")
    expect(page.locator("#filters [value=all]")).to_have_text("All 80")
    expect(page.locator("#filters [value=unrun]")).not_to_have_text("Not run 0")
    pairs = open_run(folder_of(page) / "run").report.comparisons[0].categories["legal"].pairs
    assert all(f"rest on {pairs} pair" in said for said in reason.all_inner_texts())


PRICES = {"large-and-expensive-model": 15, "middle": 1, "small": 0.2, "tiny": 0.07}


def four_models(server):
    numbered_cases(20)
    known = dict(zip(PRICES, [20, 18, 10, 5], strict=True))
    server.script = lambda request: echo(request) if int(echo(request)) < known[request.body["model"]] else "no"
    targets = {
        name: {"model": f"openai/{name}", "price": {"input": usd, "output": usd}} for name, usd in PRICES.items()
    }
    steelyard("run", write_suite(server, dict(reversed(targets.items()))), "--out", "run", code=0)


def test_a_ranking_leads_with_its_table_and_spreads_prices_on_a_log_axis(show):
    page = show(four_models)
    expect(page.locator(".card").first.locator("tbody th")).to_have_text(
        [f"{place}. {name}" for place, name in enumerate(PRICES, 1)]
    )
    places = sorted(box(circle)["left"] for circle in page.locator("#frontier circle").all())
    assert (places[1] - places[0]) / (places[3] - places[0]) == pytest.approx(0.196, abs=0.01)

    page.set_viewport_size(PHONE)
    assert_on_first_screen(page, ".verdict + .card tbody .lead")
    assert_fits_width(page)
    page.locator("#grid tbody tr").first.locator("td[data-label=small]").click()
    expect(page.locator("#choose-target")).to_have_value("small")
    page.select_option("#choose-beside", "tiny")
    page.keyboard.press("j")
    expect(page.locator("#case-name")).to_have_text(case_links(page).nth(1).text_content())
    expect(page.locator("#choose-beside")).to_have_value("tiny")
    expect(page.locator("#choose-target")).to_have_value("small")


def matrix(server):
    rows = [{"id": f"c{n}", "prompt": f"say {n}", "answer": n, "category": CATEGORIES[n % 2]} for n in range(2)]
    write("cases.jsonl", rows)
    server.script = echo
    factors = {"model": [f"openai/vendor_model_{n}" for n in range(6)], "temperature": [0, 0.3, 0.7, 1]}
    defaults = {"base_url": server.url, "price": {"input": 3, "output": 15}}
    suite = f"cases_from = 'cases.jsonl'\ndefaults = {agents.toml(defaults)}\nmatrix = {agents.toml(factors)}"
    steelyard("run", write("suite.toml", suite), "--out", "run", code=0)


def test_a_matrix_of_24_targets_fits_the_screen(show):
    page = show(matrix)
    expect(page.locator(".card h2").first).to_have_text("The effect of each factor")
    assert_on_first_screen(page, ".verdict + .card tbody tr")
    expect(card(page, "Totals").locator("thead th")).to_have_count(24)
    for screen in LAPTOP, PHONE:
        page.set_viewport_size(screen)
        assert_fits_width(page)
        assert words_broken_in(page.locator("th, h1, h2, .explanation")) == []
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        marks = [(each["left"], each["top"]) for each in boxes(page.locator(".mark text"))]
        assert len(marks) == 24
        assert min(math.dist(*two) for two in itertools.combinations(marks, 2)) > 10


CAUSES = ["schema", "role", "image", "seed", "stop", "bias", "tools", "format", "stream", "prefix", "audio", "penalty"]


def twelve_errors(server):
    def script(request):
        number = int(echo(request))
        if number % 2:
            return fail(400, f"Invalid {CAUSES[number // 4]} in request req_{number}")
        return str(number)

    server.script = script
    steelyard("run", numbered_cases(48), *server.flags, "--out", "run", code=3)


def test_errors_are_grouped_by_cause(show):
    page = show(twelve_errors)
    assert_on_first_screen(page, "a[href='#errors']")
    entries = page.locator("#errors .entry")
    messages = entries.locator("> pre").all_inner_texts()
    assert sorted(re.search(r"Invalid (\w+)", message)[1] for message in messages) == sorted(CAUSES)
    entries.filter(has_text="Invalid image").get_by_role("link", name="c9").click()
    expect(page.locator(".pane .warning").first).to_contain_text("Invalid image in request req_9")


def two_stored_runs(server):
    numbered_cases(4)
    server.script = echo
    settings = {"monday": {"system": OLD_PROMPT}, "tuesday": {"system": NEW_PROMPT, "request": {"top_p": 0.5}}}
    for folder, target in settings.items():
        steelyard("run", write_suite(server, {"router": target}), "--out", folder, code=0)
    steelyard("compare", "monday", "tuesday", "--format", "html", "-o", "report.html", code=0)


def test_compare_names_both_runs_and_shows_a_diff(show):
    page = show(two_stored_runs)
    date = r" · \d{4}-\d\d-\d\d \d\d:\d\d UTC"
    expect(page.locator(".sides dd")).to_have_text([re.compile(f"^{day}{date}") for day in ("monday", "tuesday")])
    differences = card(page, "What differs")
    expect(differences.locator("tbody tr > *")).to_have_text(["request.top_p", "not set", "0.5"])
    expect(differences.locator(".diff mark")).to_have_text(["with care.", "quickly."])


def ablation(server):
    write("system.md", "## Tone\nBe kind to all.\n\n## Numbers\nPELICAN: repeat the number.\n\n## Past\nA garage.\n")
    numbered_cases(8)
    server.script = lambda request: echo(request) if b"PELICAN" in request.raw else "none"
    suite = write_suite(server, {"router": {"system_files": ["system.md"]}})
    steelyard("ablate", suite, "system.md", "--seed", 1, "--out", "run", code=0)


def test_ablate_leads_with_its_sections(show):
    page = show(ablation, PHONE)
    expect(page.locator(".card h2").first).to_have_text("Sections of system.md")
    expect(page.locator(".card").first.locator("tr.good th")).to_contain_text("Numbers")
    assert_fits_width(page)
    effects = page.locator(".card").first.locator("td.lead").all_inner_texts()
    assert all(re.fullmatch(r"[+-]\d+\.\d", effect) for effect in effects)
    expect(card(page, "What differs")).to_contain_text("system.md")
    expect(card(page, "What differs")).not_to_contain_text("ablated_file")


def triggers(server):
    agents.skill()
    queries = [{"query": "Steep sencha", "should_trigger": True}, {"query": "Descale", "should_trigger": False}]
    file = write("triggers.json", json.dumps(queries))
    server.script = agents.load_skill("pi", "tea")
    flags = ["--agent", "pi", *server.flags, "--api-key-env", "KEY", "--skill", "skills/tea", "--repeats", 1]
    steelyard("run", file, *flags, "--out", "run", env={"PATH": AGENT_PATH, "KEY": agents.KEY})


def test_triggers_lead_with_recall_and_false_fires(show):
    page = show(triggers)
    expect(page.locator("h1")).to_contain_text("has a recall of 100.0% and a false-fire rate of 100.0%.")
    expect(page.locator(".tiles > div").first).to_contain_text("recall 100.0%")
    expect(page.locator(".tiles > div").nth(1)).to_contain_text("false fires 100.0%")
    page.locator(".names-case a").first.click()
    expect(page.locator(".pane .badges")).to_contain_text("skill used")


def sequence(server):
    entries = [f"--case arithmetic-crates --tag={tag}" for tag in ("cold", "warm")]
    write("config.json", json.dumps({"runSequence": {"enabled": True, "sequence": entries}}))
    server.script = lambda request: Say("84", delay=0 if request.number else 0.5)
    steelyard("bench", *server.flags, "--sequence", "--config", "config.json", code=0)
    steelyard("show", "latest", "--format", "html", "-o", "report.html")


def test_a_sequence_shows_its_curve(show):
    page = show(sequence)
    expect(page.locator("#warm-up tbody th")).to_have_text(["1 cold", "2 warm"])
    cold, warm = map(box, page.get_by_role("img", name="Latency, median").locator("circle").all())
    assert cold["left"] < warm["left"]
    assert cold["top"] < warm["top"]


def unfinished_speed_run(server):
    steelyard("bench", *server.flags, "--speed", "--contexts", 256, "--repeats", 2, "--out", "run", code=0)
    Path("run/end.json").unlink()


def test_a_speed_run_opens_with_its_speeds_and_says_when_it_is_unfinished(show):
    page = show(unfinished_speed_run)
    expect(page.locator("h1")).to_contain_text("cold at a context of 256: first token")
    expect(page.locator(".card").first).to_contain_text("Speed of openai/mock")
    expect(page.locator(".badges")).to_contain_text("Unfinished run")
