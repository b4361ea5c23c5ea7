"""Each way in which Python can take in a prompt: a resume works while it is the same, and is refused after an edit."""

import contextlib
import functools
import glob
import json
import os
import sqlite3
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pytest

from steelyard import Case, UsageError, run
from steelyard.graders import answer
from steelyard.usercode.fingerprint import Fingerprinter

from support.cli import steelyard, write

CASES = [Case(f"c{n}", f"q{n}", [answer(42)]) for n in range(2)]


def with_docstring(word):
    class Solve:
        __doc__ = word

    return lambda prompt: Solve.__doc__


def with_field_type(word):
    @dataclass
    class Out:
        label: Literal[word] | None
        count: int | None = None
        marker: object = object()

    return lambda prompt: Out


def with_field_metadata(word):
    @dataclass
    class Out:
        label: str = field(metadata={"description": word})

    return lambda prompt: Out


def with_model(word):
    pydantic = pytest.importorskip("pydantic")

    class Out(pydantic.BaseModel):
        label: list["str"] = pydantic.Field(description=word)

    return lambda prompt: Out


def with_parameter_type(word):
    def tool(label: Literal[word]): ...

    return lambda prompt: tool


def with_cache(size, word):
    write("prompt.txt", word)
    load = functools.lru_cache(size)(lambda name: Path(name).read_text())
    load("prompt.txt")
    return lambda prompt: load("prompt.txt")


@pytest.mark.parametrize(
    "make",
    [
        with_docstring,
        with_field_type,
        with_field_metadata,
        with_model,
        with_parameter_type,
        functools.partial(with_cache, None),
        functools.partial(with_cache, 4),
    ],
)
def test_what_a_function_can_make_its_prompt_from_is_part_of_its_fingerprint(make):
    first, same, other = (Fingerprinter().fingerprint(make(word)) for word in ("a", "a", "b"))
    assert first.unidentified is None
    assert first == same != other


@pytest.mark.parametrize(
    "body", ["from .prompts import P", "from . import prompts; P = prompts.P", "import app.main; P = app.prompts.P"]
)
def test_a_module_that_a_function_imports_counts_though_it_was_imported_before(body):
    write("app/prompts.py", "P = 'a'")
    write("app/main.py", f"def reply(prompt):\n    {body}\n    return P")
    script = "import app.main, app.prompts\nfrom steelyard import Case, run\n"
    script += "run([Case('a', 'q', [lambda evidence: True])], app.main.reply, out='out', resume=True)"
    command = [sys.executable, "-B", write("script.py", script)]
    for _ in range(2):
        subprocess.run(command, check=True)
    write("app/prompts.py", "P = 'b'")
    assert "reply (code)" in subprocess.run(command, capture_output=True, text=True).stderr


def start(source, **environment):
    """Run a suite with the module `source`. Returns a function that resumes it."""
    write("app.py", "import glob, os, shutil, tempfile\nfrom pathlib import Path\n" + source)
    write("suite.toml", '[defaults]\npython = "app:reply"\n[cases.a]\nprompt = "q"\nexpect.contains = "ok"')
    command = ["run", "suite.toml", "--out", "out"]
    steelyard(*command, env=environment, code=0)
    assert json.loads(Path("out/trials.jsonl").read_text().splitlines()[0])["outcome"] == "pass"
    return lambda code, **now: steelyard(*command, "--resume", env=environment | now, code=code).stderr


def relink():
    os.remove("current")
    os.symlink("docs/deep", "current")


def add_document():
    write("docs/b.md", "")


def add_override():
    write("override.txt", "")


def read_or_default(name):
    try:
        return Path(name).read_text()
    except OSError:
        return ""


READS = {
    "glob": (lambda: list(Path("docs").glob("*.md")), add_document),
    "glob module": (lambda: glob.glob("docs/*.md"), add_document),
    "rglob": (lambda: list(Path().rglob("*.md")), lambda: write("docs/deep/b.md", "")),
    "listdir": (lambda: os.listdir(), add_override),
    "walk": (lambda: list(os.walk("docs")), add_document),
    "failed open": (lambda: read_or_default("override.txt"), add_override),
    "exists": (lambda: Path("override.txt").exists(), add_override),
    "flag": (lambda: os.path.isfile("docs/a.md"), lambda: os.remove("docs/a.md")),
    "update": (lambda: os.close(os.open("docs/a.md", os.O_RDWR)), lambda: write("docs/a.md", "edited")),
    "link": (lambda: Path("current").resolve(), relink),
}


@pytest.mark.parametrize(("read", "edit"), READS.values(), ids=READS)
def test_what_a_call_asks_of_the_file_system_counts(read, edit):
    write("docs/a.md", "text")
    write("docs/deep/c.txt", "text")
    os.symlink("docs", "current")

    def reply(prompt):
        return str(read())

    run(CASES, reply, out="out")
    write("docs/.hidden", "")
    run(CASES, reply, out="out", resume=True)
    edit()
    with pytest.raises(UsageError, match="has changed"):
        run(CASES, reply, out="out", resume=True)


def test_what_an_import_asks_of_the_file_system_counts():
    resume = start("NAMES = glob.glob('*.md'), os.path.exists('flag')\ndef reply(prompt): return 'ok'")
    write("notes.txt", "")
    resume(0)
    for name in "a.md", "flag":
        write(name, "")
        assert "code" in resume(2)
        os.remove(name)


HOUSEKEEPING = """
if not os.path.exists("logs"):
    os.mkdir("logs")
if not os.path.exists("logs/calls.csv"):
    Path("logs/calls.csv").write_text("header")
with tempfile.TemporaryDirectory() as scratch:
    os.listdir(scratch), os.path.exists(scratch + "/x")
CHILD = {**os.environ}, os.environ.copy()
def reply(prompt):
    if not os.listdir("cache") and not Path("cache/q").exists():
        Path("cache/q").write_text("ok")
    shutil.copy2("cache/q", "cache/copy")
    with open("count.txt", "r+") as count:
        count.write("more")
    return dict(os.environ) and "ok"
"""


def test_a_program_s_own_files_and_the_rest_of_the_environment_do_not_count():
    os.mkdir("cache")
    write("count.txt", "")
    resume = start(HOUSEKEEPING, BUILD_NUMBER="1")
    write("count.txt", "again")
    write("cache/other", "")
    resume(0, BUILD_NUMBER="2")


def test_variables_that_are_picked_by_a_prefix_count():
    source = "def reply(prompt): return {k: v for k, v in os.environ.items() if k.startswith('APP_')}['APP_MODEL']"
    resume = start(source, APP_MODEL="ok")
    resume(0, OTHER="1", APP_API_KEY="made-up-key")
    assert "$APP_*" in resume(2, APP_MODEL="other")
    assert "$APP_*" in resume(2, APP_STYLE="new")


def test_a_key_that_selects_a_prompt_counts_but_no_secret_does():
    secrets = {"SIGNING_KEY": "plain-words-{}", "DB_PASSWORD": "pw{}", "DB_URL": "postgres://me:pw{}@db/main"}
    source = f"def reply(prompt): return [os.environ[name] for name in {[*secrets, 'PROMPT_KEY']}] and 'ok'"
    resume = start(source, PROMPT_KEY="support-42", **{name: value.format(1) for name, value in secrets.items()})
    resume(0, **{name: value.format(2) for name, value in secrets.items()})
    assert "$PROMPT_KEY" in resume(2, PROMPT_KEY="support-43")
    assert "$DB_URL" in resume(2, DB_URL="postgres://me:pw1@db/other")


def test_no_version_is_advised_where_only_the_stored_run_lacks_an_identity():
    run(CASES, str.upper, out="out", isolate=False)
    with pytest.raises(UsageError, match=r"changed unseen.*Start a new run\.$"):
        run(CASES, str.upper, out="out", resume=True)


@pytest.mark.parametrize("name", ["facts.db", "file:facts.db?mode=ro"])
def test_an_edited_database_refuses_a_resume(name):
    def change(statement):
        with contextlib.closing(sqlite3.connect("facts.db")) as database, database:
            database.execute(statement)

    def look_up(prompt):
        with contextlib.closing(sqlite3.connect(name, uri=True)) as database:
            return str(database.execute("select answer from facts").fetchone()[0])

    change("create table facts as select 42 as answer")
    run(CASES, look_up, out="out")
    assert run(CASES, look_up, out="out", resume=True).exit_code == 0
    change("update facts set answer = 41")
    with pytest.raises(UsageError, match=r"facts\.db"):
        run(CASES, look_up, out="out", resume=True)


OPTIONAL = "try:\n    {}\nexcept ImportError:\n    pass\n"


@pytest.mark.parametrize(
    ("statement", "new_file", "in_call"),
    [
        ("import overrides", "overrides.py", True),
        ("from kit import overrides", "kit/overrides.py", True),
        ("import speedups", "site-packages/speedups.py", False),
    ],
)
def test_a_module_that_an_optional_import_would_now_find_counts(statement, new_file, in_call):
    write("kit/__init__.py", "")
    os.mkdir("site-packages")
    attempt = OPTIONAL.format(statement)
    source = f"def reply(prompt):\n{textwrap.indent(attempt, '    ')}" if in_call else f"{attempt}def reply(prompt):\n"
    resume = start(f"{source}    return 'ok'", PYTHONPATH=os.path.abspath("site-packages"))
    resume(0)
    write(new_file, "")
    assert Path(new_file).stem in resume(2)


@pytest.mark.parametrize("source", ["sdk.connect()\ndef reply(prompt): return 'ok'", "reply = lambda _: sdk.connect()"])
def test_the_address_that_an_installed_client_looks_up_counts(source):
    client = "import os\ndef connect(): return [os.getenv('SDK_BASE_URL'), os.getenv('SDK_LOG')] and 'ok'"
    write("site-packages/sdk.py", client)
    resume = start(f"import sdk\n{source}", PYTHONPATH=os.path.abspath("site-packages"))
    resume(0, SDK_LOG="debug")
    assert "$SDK_BASE_URL" in resume(2, SDK_BASE_URL="http://127.0.0.1:9/v1")


def test_an_edit_is_seen_in_a_project_that_lies_inside_a_system_folder(monkeypatch):
    monkeypatch.chdir(write("home/.cache/project/prompt.txt", "ok").parent)
    resume = start("def reply(prompt): return Path('prompt.txt').read_text()", HOME=str(Path.cwd().parents[1]))
    resume(0)
    write("prompt.txt", "edited")
    assert "prompt.txt" in resume(2)
    write("prompt.txt", "ok")
    write("app.py", "def reply(prompt): return 'other'")
    assert "code" in resume(2)


def test_a_function_that_looks_its_prompt_up_by_name_is_never_taken_for_the_same():
    found = Fingerprinter().fingerprint(lambda prompt: globals()[f"PROMPT_{prompt}"])
    assert found.unidentified == "looks names up in globals()"
