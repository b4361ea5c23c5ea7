"""Start a browser, and ask what a reader of the HTML report would see."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 844}

_LEFT_OF_WORD = """(element, word) => {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const start = texts.currentNode.data.indexOf(word);
    if (start < 0) continue;
    const range = new Range();
    range.setStart(texts.currentNode, start);
    range.setEnd(texts.currentNode, start + word.length);
    return range.getBoundingClientRect().left;
  }
}"""
_BROKEN_WORDS = """(elements) => {
  const broken = [];
  for (const element of elements) {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/[a-z0-9.]+/gi)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if ([...range.getClientRects()].filter((rect) => rect.width && rect.height).length > 1) broken.push(word[0]);
      }
    }
  }
  return broken;
}"""


def launch(playwright, name, home):
    """Debian's own builds. Playwright drives a stock Firefox over WebDriver BiDi."""
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    if name == "firefox":
        return playwright.firefox.launch(channel="moz-firefox", executable_path="/usr/bin/firefox-esr", env=env)
    return playwright.chromium.launch(executable_path="/usr/bin/chromium", env=env)


def folder_of(page):
    return Path(unquote(urlsplit(page.url).path)).parent


def case_links(page):
    return page.locator("#grid tbody th a")


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))


def box(locator):
    """The edges of an element on the screen."""
    return locator.evaluate("element => element.getBoundingClientRect().toJSON()")


def boxes(locator):
    return locator.evaluate_all("all => all.map((each) => each.getBoundingClientRect().toJSON())")


def words_broken_in(locator):
    """The words and numbers that do not stand on one line."""
    return locator.evaluate_all(_BROKEN_WORDS)


def left_of_word(locator, word):
    return locator.evaluate(_LEFT_OF_WORD, word)


def assert_on_first_screen(page, selector):
    """All that a selector finds is visible without scrolling."""
    found = boxes(page.locator(selector))
    assert found
    for each in found:
        assert 0 <= each["left"] < each["right"] <= page.viewport_size["width"]
        assert 0 <= each["top"] < each["bottom"] <= page.viewport_size["height"]


def assert_fits_width(page):
    """Neither the page nor a part of it scrolls sideways."""
    parts = page.locator("html, .scroll, #case-body")
    assert parts.evaluate_all("all => all.filter((each) => each.scrollWidth > each.clientWidth + 1).length") == 0
