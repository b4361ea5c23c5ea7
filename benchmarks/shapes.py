"""Whether CPU time grows faster than the input, for inputs that are large in one way each. Exits 1 if it does.

    .ci/isolated .venv/bin/python benchmarks/shapes.py [NAME...]

Each shape runs at size 2, at its own size N and at 4N. Growth is what 4N adds to the first, over what N adds: 4 is
linear, and 16 is quadratic.
"""

import contextlib
import csv
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness import STEELYARD, TOOLS, header, measure, row, server, write_cases

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.git import commit
from support.pictures import red_square

MOST_GROWTH = 7
MOST_GROWTH_BY_TARGETS = 10
"""Each trial notes where it forked from every earlier one of its pair, so a part of its work grows with the targets."""
NOISE_SECONDS = 0.1
"""What N adds counts as this much at the least."""
ANY_VERDICT = (0, 1, 3)
TWO_SIDES = "[targets.old]\n[targets.new]\nmax_turns = 3\n"
"""A change that reaches no request."""
PYTHON_GATE = """
import sys
from steelyard import Case, Model, run
from steelyard.graders import equals
url, repeats = sys.argv[1], int(sys.argv[2])
cases = [Case(f"c{n}", f"Reply with the number {n}", [equals(str(n))]) for n in range(20)]
targets = {"old": Model("openai/misses-10", url), "new": Model("openai/m", url)}
print(run(cases, targets, repeats=repeats, check=True, full=True))
"""


class Shape(NamedTuple):
    """`make` takes a size and the server's address, writes its files here, and returns the command to measure."""

    make: Callable[[int, str], list]
    size: int
    most_growth: float


SHAPES = {}


def shape(size, most_growth=MOST_GROWTH):
    """List a function as a shape. Its docstring is its label."""

    def listed(make):
        SHAPES[make.__name__] = Shape(make, size, most_growth)
        return make

    return listed


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def suite(url, tables="", model="m", cases="cases.jsonl"):
    """Write a suite, and return the command that runs it."""
    source = f'cases_from = "{cases}"\n' if cases else ""
    named = f'model = "openai/{model}"\n' if model else ""
    write("suite.toml", f'{source}[defaults]\n{named}base_url = "{url}"\nprice = {{ input = 1, output = 5 }}\n{tables}')
    return [STEELYARD, "run", "suite.toml", "-j", 16]


def prepare(command):
    measure(command, Path.cwd(), codes=ANY_VERDICT)


def models(count):
    return [word for n in range(count) for word in ("-m", f"openai/misses-{n}")]


@shape(10)
def check(repeats, url):
    """`--check` on 20 cases, by repeats"""
    write_cases("cases.jsonl", 20)
    return [
        *suite(url, '[targets.old]\n[targets.new]\nmodel = "openai/misses-12"', "misses-10"),
        "--check",
        "--repeats",
        repeats,
    ]


@shape(50)
def repeats(count, url):
    """A whole gate on 20 cases from Python, by repeats"""
    return [sys.executable, "-c", PYTHON_GATE, url, count]


@shape(500)
def one_case(count, url):
    """Two targets on one case, by repeats"""
    write_cases("cases.jsonl", 1)
    return [*suite(url, TWO_SIDES), "--repeats", count]


@shape(1000)
def history(count, url):
    """A whole gate on history, by cases"""
    write_cases("cases.jsonl", count)
    command = [*suite(url, TWO_SIDES, "misses-10"), "--check", "--full"]
    prepare(command)
    return command


@shape(1000)
def broken(count, url):
    """A whole gate that half of the cases fail, by cases"""
    write_cases("cases.jsonl", count)
    return [*suite(url, '[targets.old]\n[targets.new]\nmodel = "openai/misses-50"'), "--check", "--full"]


@shape(500)
def runs_folder(count, url):
    """A gate's dry run, by stored runs of its baseline"""
    write_cases("cases.jsonl", 20)
    command = [*suite(url, TWO_SIDES), "--check"]
    prepare(command)
    (stored,) = Path(".steelyard/runs").glob("2*")
    manifest = json.loads((stored / "run.json").read_text())
    for number in range(count):
        copy = shutil.copytree(stored, stored.with_name(f"copy-{number}"))
        started = f"{manifest['started'][:19]}.{number:06}Z"
        (copy / "run.json").write_text(json.dumps(manifest | {"id": copy.name, "started": started}))
    return [*command, "--dry-run"]


@shape(12, MOST_GROWTH_BY_TARGETS)
def ranking(count, url):
    """A ranking on 100 cases, by models"""
    write_cases("cases.jsonl", 100)
    return [*suite(url, model=None), *models(count)]


@shape(12)
def best(count, url):
    """`--best` on 300 cases, by models"""
    write_cases("cases.jsonl", 300)
    return [*suite(url, model=None), *models(count), "--best"]


@shape(12, MOST_GROWTH_BY_TARGETS)
def candidates(count, url):
    """A gate on 100 cases, by candidates that share all replies"""
    write_cases("cases.jsonl", 100)
    targets = "".join(f"[targets.t{n}]\nmax_turns = {n + 1}\n" for n in range(count))
    return [*suite(url, targets), "--check", "--full"]


@shape(8, MOST_GROWTH_BY_TARGETS)
def matrix(count, url):
    """A matrix of two models on 100 cases, by prompt templates"""
    write_cases("cases.jsonl", 100)
    prompts = json.dumps([f"Way {n}. {{{{prompt}}}}" for n in range(count)])
    return suite(url, f'[matrix]\nmodel = ["openai/m", "openai/misses-20"]\nprompt = {prompts}', model=None)


@shape(500)
def categories(count, url):
    """Two targets, by categories of two cases"""
    write_cases("cases.jsonl", 2 * count, columns=lambda n: {"category": f"topic {n // 2}"})
    return [*suite(url, model=None), "-m", "openai/misses-10", "-m", "openai/misses-30"]


@shape(100)
def checks(count, url):
    """Two targets on 100 cases, by checks of each case"""
    fields = ", ".join(f"f{n} = {n}" for n in range(count))
    write_cases("cases.jsonl", 100)
    return suite(url, f"{TWO_SIDES}[every_case]\nexpect.json = {{ {fields} }}")


@shape(20)
def steps(count, url):
    """Two targets on 20 conversations, by steps"""
    rows = ({"steps": [f"Say {step}" for step in range(count)], "equals": str(count - 1)} for _ in range(20))
    write("cases.jsonl", "\n".join(map(json.dumps, rows)))
    return suite(url, TWO_SIDES)


@shape(50_000)
def long_replies(words, url):
    """Two targets on 20 cases with `answer`, by words in a reply"""
    write("cases.jsonl", "\n".join(json.dumps({"prompt": f"Say {n}", "answer": n}) for n in range(20)))
    return suite(url, TWO_SIDES, f"pads-{words}")


@shape(5000)
def templates(count, url):
    """The dry run of two templates on a CSV file, by rows"""
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "hint", "answer"), *((f"Say {n}", "x" * (n % 2), n) for n in range(count))]
        )
    prompts = ["--prompt", "{{text}}", "--prompt", "{% if hint %}{{hint}}. {% endif %}{{text}}"]
    return [*suite(url, cases="rows.csv"), *prompts, "--dry-run"]


@shape(500)
def columns(count, url):
    """200 rows of a CSV file, by unused columns"""
    with open("rows.csv", "w", newline="") as file:
        names = ["prompt", "answer", *(f"note_{n}" for n in range(count))]
        csv.writer(file).writerows([names, *([f"Say {n}", n, *range(count)] for n in range(200))])
    return suite(url, cases="rows.csv")


@shape(500)
def case_files(count, url):
    """A dry run, by case files"""
    for n in range(count):
        write(f"parts/{n}.jsonl", json.dumps({"id": f"c{n}", "prompt": f"Say {n}", "answer": n}))
    return [*suite(url, cases="parts/*.jsonl"), "--dry-run"]


@shape(300)
def images(count, url):
    """Two targets, by cases with an image of their own"""
    write_cases(
        "cases.jsonl", count, columns=lambda n: {"image": str(red_square(f"{n}.png", side=n % 50 + 8 + n // 50))}
    )
    return suite(url, TWO_SIDES)


@shape(8)
def code_tests(count, url):
    """`code_tests`, by cases"""
    rows = ({"prompt": f"Say x={n}", "expect": {"code_tests": f"assert x == {n}"}} for n in range(count))
    write("cases.jsonl", "\n".join(map(json.dumps, rows)))
    return suite(url)


@shape(100)
def math(count, url):
    """`math`, by cases"""
    rows = ({"prompt": rf"Say \boxed{{\sqrt{{{4 * n}}}}}", "expect": {"math": rf"2\sqrt{{{n}}}"}} for n in range(count))
    write("cases.jsonl", "\n".join(map(json.dumps, rows)))
    return suite(url)


@shape(200)
def triggers(count, url):
    """The dry run of 200 trigger queries, by rival skills"""
    for n in range(count):
        write(f"skills/s{n}/SKILL.md", f"---\nname: s{n}\ndescription: For topic {n}.\n---\nDo it.")
    queries = [{"query": f"Topic {n}?", "should_trigger": True, "skill": f"s{n % count}"} for n in range(200)]
    write("triggers.json", json.dumps(queries))
    flags = ["--skill", "skills", "--agent", "pi", "-m", "openai/m", "--base-url", url, "--dry-run"]
    return [STEELYARD, "run", "triggers.json", *flags]


@shape(10)
def ablate(count, url):
    """`ablate` on 20 cases, by sections"""
    write_cases("cases.jsonl", 20)
    write("system.md", "".join(f"# Rule {n}\nBe good.\n\n" for n in range(count)))
    suite(url, 'system_files = ["system.md"]', "misses-10")
    return [STEELYARD, "ablate", "suite.toml", "system.md", "-j", 16]


@shape(2000)
def init(count, url):
    """`init`, by files in its folder"""
    for n in range(count):
        write(f"folder{n % 40}/{n}.json", json.dumps({"setting": n}))
    return [STEELYARD, "init"]


def _repository(url, files, cases):
    for n in range(files):
        write(f"project/folder{n % 40}/{n}.txt", str(n))
    commit("project")
    write_cases("cases.jsonl", cases)
    return suite(url, '[every_case]\nrepo = { path = "project", commit = "main" }\nsetup = "echo 1 > built"')


@shape(1000)
def repository(files, url):
    """Four cases with `repo` and `setup`, by files"""
    return _repository(url, files, 4)


@shape(20)
def workspaces(cases, url):
    """`repo` and `setup` with 100 files, by cases"""
    return _repository(url, 100, cases)


def _stored_pair(count, url):
    write_cases("cases.jsonl", 2)
    prepare([*suite(url, model=None), "-m", "openai/misses-50", "-m", "openai/pads-100", "--repeats", count])


@shape(300)
def show_case(count, url):
    """`show RUN CASE` of two targets, by repeats"""
    _stored_pair(count, url)
    return [STEELYARD, "show", "latest", "c1"]


@shape(12)
def show_html(count, url):
    """The page of 100 cases, by models"""
    prepare(ranking(count, url))
    return [STEELYARD, "show", "latest", "--format", "html", "-o", "page.html"]


@shape(500)
def pytest_gate(count, url):
    """A whole gate from pytest, by cases"""
    write_cases("cases.jsonl", count)
    suite(url, TWO_SIDES)
    return [sys.executable, "-m", "pytest", "-q", "--steelyard", "--steelyard-args=--check --full -j 16"]


@shape(25)
def pytest_suites(count, url):
    """pytest, by suites of 20 cases"""
    write_cases("cases.jsonl", 20)
    suite(url, TWO_SIDES)
    for n in range(1, count):
        shutil.copy("suite.toml", f"{n}.suite.toml")
    return [sys.executable, "-m", "pytest", "-q", "--steelyard", "--steelyard-args=--check -j 16"]


def cost_of(make, size, url):
    path = f"{TOOLS}/node/node_modules/.bin:{TOOLS}/agents/node_modules/.bin:/usr/bin:/bin"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return measure(make(size, url), folder, {"PATH": path}, codes=ANY_VERDICT)


def main(names):
    header("CPU seconds", "N", "At 2", "At N", "At 4N", "Growth", "Peak MB")
    is_too_steep = False
    with server() as url:
        for name in names or SHAPES:
            make, size, most_growth = SHAPES[name]
            cost_of(make, 2, url)  # so that its imports are compiled
            least, small, large = (cost_of(make, count, url) for count in (2, size, 4 * size))
            growth = (large.cpu - least.cpu) / max(small.cpu - least.cpu, NOISE_SECONDS)
            is_too_steep |= growth > most_growth
            seconds = (f"{cost.cpu:.2f}" for cost in (least, small, large))
            row(make.__doc__, f"{size:,}", *seconds, f"{growth:.1f}", f"{large.peak_mb:.0f}")
    return is_too_steep


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
