"""The manual's examples run, and its links and flags exist."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from steelyard.cli.verbs import VERBS, build_parser

from support import guides
from support.cli import steelyard, write
from support.git import commit, git
from support.real import AGENT_PATH, TOOLS
from support.server import Say

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{n}")
        for page in PAGES
        for n, code in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run(code, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.root)
    done = subprocess.run([sys.executable, write("example.py", code)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


SUITES = blocks("toml")
NEEDS_MORE = re.compile(r"^(agent|files|judge|cases_from) =", re.MULTILINE)
ON_A_REPOSITORY = [
    block for block in SUITES if "\nrepo =" in block.values[0] and not NEEDS_MORE.search(block.values[0])
]
CASE_FOR_A_GATE = '[cases.any]\ncategory = "law"\nsteps = [{ prompt = "p" }, { prompt = "q" }]\nexpect.answer = 42\n'
TOOLS_TO_CALL = """tools = [
    { name = "book", parameters = { type = "object", properties = { day = {}, seats = {} } } },
    { name = "cancel", parameters = { type = "object" } },
]"""


def completed(code):
    """An example that shows only a gate, or only a case's calls, with the rest that a suite needs."""
    suite = tomllib.loads(code)
    if "cases" not in suite:
        return f"{code}\n{CASE_FOR_A_GATE}"
    parts = [name for name, case in suite["cases"].items() if case.keys() == {"expect"}]
    return "".join(f'[cases.{name}]\nprompt = "p"\n{TOOLS_TO_CALL}\n' for name in parts) + code


def run_suite(code, server):
    done = steelyard("run", write("suite.toml", code), "-m", "ollama/m", "--base-url", server.root, "--json")
    assert server.requests, done.stderr
    assert {target["errors"] for target in done.json["targets"].values()} == {0}


@pytest.mark.parametrize("code", [block for block in SUITES if block not in ON_A_REPOSITORY])
def test_suites_for_endpoints_run(code, server):
    suite = tomllib.loads(code)
    if not suite.keys() & {"cases", "gate"} or NEEDS_MORE.search(code):
        assert suite
        return
    run_suite(completed(code), server)


PROJECT = {
    "package.json": '{"name": "app", "scripts": {"test": "node --test"}}',
    "package-lock.json": '{"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}',
    "app.js": "exports.expires = false;\n",
    "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": "pub const EXPIRES: bool = false;\n",
}
TESTS_OF_THE_FIX = {
    "test/app.test.js": 'require("node:test")("expires", () => require("node:assert")(require("../app").expires));',
    "tests/app.rs": "#[test]\nfn expires() { assert!(app::EXPIRES); }\n",
}


@pytest.mark.real
@pytest.mark.parametrize("code", ON_A_REPOSITORY)
def test_suites_on_a_repository_run(code, server, monkeypatch):
    """Tags stand in for the commits that an example names."""
    monkeypatch.setenv("PATH", f"{TOOLS}/redis/bin:{TOOLS}/rust/bin:{AGENT_PATH}")
    before, *after = dict.fromkeys(re.findall(r'commit = "(\w+)"', code))
    for name, text in PROJECT.items():
        write(name, text)
    commit()
    git("tag", before)
    for name in "app.js", "src/lib.rs":
        write(name, PROJECT[name].replace("false", "true"))
    patch = git("diff")
    for name, text in TESTS_OF_THE_FIX.items():
        write(name, text)
    commit()
    for name in after:
        git("tag", name)
    write("checks/expiry.patch", patch)
    write("checks/expiry/test/app.test.js", TESTS_OF_THE_FIX["test/app.test.js"])
    run_suite(code, server)


@pytest.mark.parametrize("code", blocks("sh"))
def test_commands_parse(code):
    parser = build_parser(list(VERBS))
    for line in re.findall(r"^steelyard (.*?)(?: [|>].*)?$", code.replace("\\\n", ""), re.MULTILINE):
        assert parser.parse_args(shlex.split(line, comments=True)).verb in VERBS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"({page.relative_to(ROOT)})" not in readme.read_text()] == []


@pytest.mark.parametrize(("guide", "example"), [("prompts", "demo"), ("models", "models"), ("skills", "skill")])
def test_a_guide_shows_its_suite_as_it_is(guide, example):
    suite = (ROOT / "examples" / example / "suite.toml").read_text()
    assert f"```toml\n{suite}```" in (guides.FOLDER / f"{guide}.md").read_text()


def make_demo(*arguments):
    """The recipe alone, on the Steelyard that is being tested."""
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    installed = ["--old-file=.venv/.demo", f"BIN={Path(sys.executable).parent}"]
    command = ["make", "--file", ROOT / "Makefile", *installed, "demo", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_readme_and_the_demo_agree_with_the_guide_that_runs_on_the_real_model():
    comparison, _exit_code, report = guides.shown(guides.FOLDER / "prompts.md")
    assert f"```text\n{guides.opening(comparison.output)}```" in (ROOT / "README.md").read_text()
    recipe = make_demo("--dry-run").stdout
    assert f"/{comparison.line} " in recipe
    assert f"/{report.line}\n" in recipe


def test_the_demo_ends_in_a_report_though_its_gate_fails(server, monkeypatch):
    shutil.copytree(ROOT / "examples/demo", "examples/demo")
    monkeypatch.setenv("OLLAMA_HOST", server.root)
    server.script = lambda request: Say("unsure" if b"one word" in request.raw else "positive")
    done = make_demo("MODEL=ollama/m")
    assert done.returncode == 0, done.stderr
    assert "Gate failed" in done.stdout
    assert "</html>" in Path(".steelyard/demo.html").read_text()
    assert make_demo("MODEL=nobody/m").returncode != 0


@pytest.mark.parametrize(
    ("shown", "printed", "is_stale"),
    [
        ("Pass rate fell from 100.0% to 55.0%.", "Pass rate fell from 95.0% to 60.0%.", False),
        ("Got worse: boots and 4 more.", "Got worse: film, soup.", False),
        ("Pass rate fell from 100.0% to 55.0%.", "Pass rate fell from 100.0% to 10.0%.", True),
        ("Gate failed.", "Gate passed.", True),
        ("Got worse: boots.", "Worse: boots.", True),
        ("Gate failed.", "Gate failed.\nReally spent: 40 requests.", True),
    ],
)
def test_a_guide_is_stale_if_its_words_or_its_figures_are(shown, printed, is_stale):
    found = guides.differences([guides.Command("", shown)], [guides.Command("", printed)], guides.REAL_MODEL)
    assert bool(found) == is_stale


def test_the_architecture_page_names_code_that_exists():
    text = (ROOT / "docs/architecture.md").read_text()
    for file, name in re.findall(r"`(\w+/[\w/]+\.py)`(?:: `(\w+)`)?", text):
        source = (ROOT / "src/steelyard" / file).read_text()
        assert not name or re.search(rf"(def|class) {name}\b|^{name}\b", source, re.MULTILINE), (file, name)
    packages = [path.parent.name for path in ROOT.glob("src/steelyard/*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in text] == []
