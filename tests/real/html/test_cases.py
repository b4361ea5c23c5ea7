"""The grid of cases, and the dialog of one case."""

import pytest
from playwright.sync_api import expect

from steelyard import Case, run
from steelyard.graders import contains

from support import agents
from support.browser import PHONE, assert_fits_width, box, card, case_links, folder_of, left_of_word
from support.cli import echo, numbered_cases, steelyard, trials, write
from support.pictures import red_square
from support.real import AGENT_PATH
from support.server import Say
from support.showcase import MARKUP, showcase

pytestmark = pytest.mark.real


def panes(page):
    return page.locator(".pane").first, page.locator(".pane").last


def test_from_a_name_in_the_verdict_to_its_evidence(show):
    page = show(showcase)
    page.locator(".changes footer").get_by_role("link", name="fix-total").first.click()
    left, right = panes(page)
    expect(left.locator(".diff .removed")).to_have_text("-    return sum(prices[:-1])")
    expect(left.locator(".call b")).to_have_text(["read_file", "write_file"])
    expect(right.locator(".results")).to_contain_text("changed prices.py")
    expect(right.locator(".request")).to_have_count(3)
    expect(right).to_contain_text("The split is approximate")
    assert box(left)["top"] == box(right)["top"]

    page.click("#close")
    went_apart = card(page, "Where the trials went apart").locator(".entry p").first
    expect(went_apart).to_have_text("Case fix-total, repeat 1, went apart at step 2:")
    went_apart.get_by_role("link").click()
    expect(page.locator("dialog[open] h2")).to_have_text("fix-total")


def test_a_case_keeps_its_target_and_repeat_and_back_closes_it(show):
    page = show(showcase)
    page.locator("#grid tbody tr").first.locator("td").last.locator(".pip").nth(1).click()
    left, right = panes(page)
    expect(right.get_by_label("Repeat")).to_have_value("2")
    right.get_by_label("Repeat").select_option("3")
    expect(left.get_by_label("Repeat")).to_have_value("3")
    page.keyboard.press("j")
    expect(page.locator("#case-name")).to_have_text("sum-3")
    expect(right.get_by_label("Repeat")).to_have_value("3")

    shared_link = "#" + page.evaluate("location.hash").removeprefix("#")
    assert shared_link == "#case=sum-3&target=terse&repeat=3"
    page.evaluate("history.back()")
    expect(page.locator("dialog")).to_be_hidden()

    page = show(showcase, address=shared_link)
    expect(panes(page)[1].locator("header")).to_contain_text("terse")
    expect(panes(page)[1].get_by_label("Repeat")).to_have_value("3")


def test_filters_change_the_counts(show):
    page = show(showcase)
    heads = page.locator("#grid thead th")
    expect(heads).to_have_text(["10 cases", "plain86.7% 26/30", "terse74.1% 20/27, 3 errors"])
    assert case_links(page).all_inner_texts()[:4] == ["fix-total", "sum-3", "sum-7", "sum-5"]
    page.get_by_role("button", name="Flaky").click()
    expect(case_links(page)).to_have_text(["sum-6"])
    expect(heads).to_have_text(["1 case", "plain66.7% 2/3", "terse66.7% 2/3"])
    page.get_by_role("button", name="All 10").click()
    page.fill("#search", "THE SLICE dropped")
    expect(case_links(page)).to_have_text(["fix-total"])
    expect(page.locator("#filters [value=all]")).to_have_text("All 1")
    expect(page.locator("#filters [value=flaky]")).to_have_text("Flaky 0")


def test_by_keyboard_on_a_phone(show):
    page = show(showcase, PHONE)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.locator("#theme").press("Enter")
    assert [light, page.evaluate(background)] == ["rgb(246, 247, 249)", "rgb(14, 17, 22)"]
    for key in ("j", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("dialog[open] h2")).to_have_text("sum-3")
    page.keyboard.press("k")
    expect(page.locator("#case-name")).to_have_text("fix-total")
    assert_fits_width(page)
    page.keyboard.press("Escape")
    expect(case_links(page).first).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("jk nowhere")
    expect(page.locator("#shown")).to_have_text("No case matches.")


LONG_REPLY = "step by step 🙂 " * 12_000 + "\nThe answer is 42"
ODD_NAME = "<img src=x onerror='window.ran = 1'> & #50% \"x\""


def texts(server):
    red_square()
    replies = {
        "long": LONG_REPLY,
        "markup": MARKUP,
        "languages": "مرحبا Python سهلة\nשלום World טוב",
        "One word.": "red",
    }
    server.script = lambda request: replies.get(request.prompt, "Which format?")
    cases = {
        "long": {"prompt": "long", "expect": {"answer": 42}},
        "languages": {"prompt": "languages", "expect": {"contains": "Python"}},
        ODD_NAME: {"prompt": "markup", "category": ODD_NAME, "expect": {"contains": ODD_NAME}},
        "colour": {
            "history": [{"role": "user", "content": "Grass?"}, {"role": "assistant", "content": "green"}],
            "prompt": "What colour is <image 1> here?",
            "images": "red.png",
            "user": {"answers": ["One word."]},
            "expect": {"contains": "red"},
        },
    }
    steelyard("run", write("suite.toml", f"cases = {agents.toml(cases)}"), *server.flags, "--out", "run", code=0)


def test_a_long_reply_keeps_its_end_and_its_length(show):
    reply = show(texts, address="#case=long").locator(".message.assistant pre")
    expect(reply).to_contain_text("The answer is 42")
    reply.get_by_role("button", name=f"{len(LONG_REPLY):,} characters in all").click()
    expect(reply).to_contain_text("more characters are in the run's folder")
    assert reply.text_content().endswith("The answer is 42")


def test_a_line_runs_in_its_own_direction(show):
    reply = show(texts, address="#case=languages").locator(".message.assistant pre")
    for line in ["مرحبا", "Python", "سهلة"], ["שלום", "World", "טוב"]:
        places = [left_of_word(reply, word) for word in line]
        assert places == sorted(places, reverse=True)


HEBREW_CATEGORY = "חוק EU חדש"


def right_to_left(server):
    """The cases are named like figures and words of the report, and like nothing in it."""

    def old(prompt):
        return "שלום World טוב"

    def new(prompt):
        return 'אחת "Two" שלוש'

    checks = [contains("שלום World טוב")]
    cases = [Case(name, "Hello", checks, category=HEBREW_CATEGORY) for name in ("3", "cases", "q-1")]
    write("report.html", run(cases, {"old": old, "גרסה B שניה": new}).render("html"))


def test_a_phrase_inside_a_sentence_keeps_its_direction_and_a_case_its_link(show):
    page = show(right_to_left)

    def assert_right_to_left(locator, *words):
        places = [left_of_word(locator, word) for word in words]
        assert places == sorted(places, reverse=True)

    _, reply, failure = page.locator(".divergences .entry").first.locator("pre").all()
    assert_right_to_left(reply, "אחת", "Two", "שלוש", "replied", "גרסה", "שניה")
    assert_right_to_left(failure, "שלום", "World", "טוב", "missing")
    assert_right_to_left(page.locator(".changes h2"), "old", "גרסה", "B", "שניה")
    expect(page.locator(".prose a")).to_have_text(["3", "cases", "q-1"])
    assert page.evaluate("withLinks('See q-1 too, for 3 more cases.').map((piece) => piece.text)") == [
        None,
        "q-1",
        None,
    ]

    page = show(right_to_left, address=f"#category={HEBREW_CATEGORY}")
    expect(page.locator(".category h3")).to_be_in_viewport()
    assert_right_to_left(page.locator(".category h3"), "חוק", "EU", "חדש", "In")
    case_links(page).first.click()
    assert_right_to_left(panes(page)[1].locator(".results pre"), "שלום", "World", "טוב", "missing")


def test_markup_stays_text(show):
    page = show(texts)
    page.select_option("#category", ODD_NAME)
    expect(page.locator(".category:visible h3")).to_have_text(f"In {ODD_NAME}")
    page.locator(".remarks").get_by_role("link", name=ODD_NAME).click()
    expect(page.locator("#case-name")).to_have_text(ODD_NAME)
    expect(page.locator(".pane")).to_contain_text("<script>window.ran = 1</script><img")
    expect(page.locator("img")).to_have_count(0)


def test_images_fixed_turns_and_a_users_answers(show):
    page = show(texts, address="#case=colour")
    headings = ["Fixed prompt", "Fixed reply", "Prompt", "Reply", "User's answer", "Reply"]
    expect(page.locator(".message h4")).to_have_text(headings)
    expect(page.locator(".message img")).to_have_js_property("naturalWidth", 16)


def large(server):
    server.script = lambda request: f"{'so ' * 400}marker{echo(request)}x\n{echo(request)}"
    steelyard("run", numbered_cases(1200), *server.flags, "-j", 16, "--out", "run", code=0)


def test_a_large_run_is_drawn_in_part_and_searched_in_full(show):
    page = show(large)
    expect(page.locator("#shown")).to_have_text("50 of 1,200 shown")
    page.click("#more")
    expect(case_links(page)).to_have_count(250)
    assert page.locator("script[id^=block]").count() > 2
    page.fill("#search", "marker1199x")
    expect(case_links(page)).to_have_text(["c1199"])
    case_links(page).click()
    expect(page.locator(".message.user")).to_contain_text("say 1199")


def edited_skill(server):
    """Pi reads the skill for `sencha` alone. The report is that of an exported copy."""
    agents.skill("old/tea", "Say 42.")
    agents.skill("new/tea", "Say 41.")

    def script(request):
        for answer in "42", "41":
            if f"Say {answer}." in request.raw.decode():
                return Say(answer, input=1500, cache_read=1200, output=9)
        return agents.load_skill("pi", "tea")(request) if b"sencha" in request.raw else "42"

    server.script = script
    targets = {"old": {"skills": ["old/tea"]}, "new": {"skills": ["new/tea"]}}
    suite = agents.suite(server, "pi", targets=targets, case={"prompt": "Brew sencha"})
    steelyard("run", suite, "--out", "original", env={"PATH": AGENT_PATH, "KEY": agents.KEY}, code=0)
    steelyard("export", "original", "-o", "run", code=0)


def test_an_agents_skill_use_fork_tokens_and_bytes(show):
    page = show(edited_skill)
    expect(page.locator("#grid .pip.skilled")).to_have_count(2)
    case_links(page).click()
    _, right = panes(page)
    expect(page.locator("#case-body > .caveat")).to_contain_text("This pair forked at request 2")
    expect(right.locator(".fork + .message")).to_contain_text("41")
    expect(right.locator(".badges")).to_contain_text("skill used: tea")

    (trial,) = [each for each in trials(folder_of(page) / "run") if each["target"] == "new"]
    size = trial["requests"][1]["request_bytes"]
    tools = sum(request["tools_bytes"] for request in trial["requests"])
    expect(right.locator(".request").last.locator("td")).to_have_text(["1,500", "1,200", "9", f"{size:,}", ""])
    expect(right.locator(".key")).to_contain_text(f"tools {tools:,}")
    expect(right).to_contain_text("first-request.json")
    expect(right).not_to_contain_text("approximate")
