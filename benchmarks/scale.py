"""Time each verb and interface on small and large inputs, in one run. Exits 1 if one takes more than 250 MB.

.ci/isolated .venv/bin/python benchmarks/scale.py [CASES...]
"""

import itertools
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import STEELYARD, TOOLS, header, measure, row, server, write_cases

API = """
import sys
from steelyard import Model, run
assert run(sys.argv[1], Model("openai/m", sys.argv[2]), jobs=64, stream=False)["openai/m"].pass_rate == 1
"""
FUNCTIONS = """
def reply(prompt):
    return prompt.split()[-1]

def is_number(evidence):
    return evidence.output.isdigit()
"""
FUNCTION_SUITE = (
    'cases_from = "cases.jsonl"\ntargets.app.python = "app:reply"\nevery_case.expect.python = "app:is_number"'
)
API_GATE = 'import steelyard; print(steelyard.run("gate.toml", check=True, full=True, history_days=0, jobs=64))'
PYTEST = [sys.executable, "-m", "pytest", "-q", "--steelyard"]
SIZES = (100, 10_000, 100_000)
BUDGET_MB = 250


def steelyard(*words):
    return [STEELYARD, *words]


def shown(run, label):
    """Every format of a stored run."""
    rows = {f"show, {label}": steelyard("show", run), f"show CASE, {label}": steelyard("show", run, "c7")}
    for form in ("json", "md", "junit", "csv", "html"):
        rows[f"show --format {form}, {label}"] = steelyard("show", run, "--format", form, "-o", "out")
    return rows


def one_target(folder, count, url):
    """The command of each row, in the order in which they must run."""
    cases = write_cases(folder / "cases.jsonl", count)
    (folder / "suite.toml").write_text(
        f'cases_from = "cases.jsonl"\n[defaults]\nmodel = "openai/m"\nbase_url = "{url}"'
    )
    (folder / "app.py").write_text(FUNCTIONS)
    (folder / "functions.toml").write_text(FUNCTION_SUITE)
    run = steelyard("run", cases, "-m", "openai/m", "--base-url", url, "-j", 64, "--no-stream")
    return {
        "run": [*run, "--out", "a"],
        "run, from Python": [sys.executable, "-c", API, cases, url],
        "run, from pytest": [*PYTEST, "suite.toml"],
        "run, a Python target and grader": steelyard("run", "functions.toml", "--out", "functions"),
        "run --resume": [*run, "--out", "a", "--resume"],
        "run --dry-run": [*run, "--dry-run"],
        **shown("a", "one target"),
        "grade": steelyard("grade", "a", cases, "--out", "b"),
        "compare --check": steelyard("compare", "a", "b", "--check"),
        "export": steelyard("export", "a", "-o", "shared"),
        "clean": steelyard("clean", "--older-than", "0d"),
    }


def several_targets(folder, count, url):
    """The same for comparisons, streamed and priced, in 50 categories. `--full` keeps a gate from stopping early."""
    write_cases(folder / "cases.jsonl", count, columns=lambda n: {"category": f"topic {n % 50}"})
    defaults = f'cases_from = "cases.jsonl"\n[defaults]\nbase_url = "{url}"\nprice = {{ input = 1, output = 5 }}\n'
    (folder / "gate.toml").write_text(
        defaults + 'model = "openai/misses-10"\n[targets.old]\n[targets.new]\nmax_turns = 3'
    )
    (folder / "models.toml").write_text(defaults)
    prompts = ["--prompt", "{{prompt}}", "--prompt", "Be brief. {{prompt}}"]
    gate = steelyard("run", "gate.toml", "-j", 64, "--check")
    models = [word for share in (10, 11, 20, 30, 50) for word in ("-m", f"openai/misses-{share}")]
    return {
        "a gate with shared replies, --full": [*gate, "--full", "--tag", "first"],
        "the same, --resume": [*gate, "--full", "--tag", "first", "--resume"],
        **shown("latest", "two targets"),
        "export, two targets": steelyard("export", "latest", "-o", "shared"),
        "grade, two targets": steelyard("grade", "latest", "--out", "graded"),
        "compare --check, two targets": steelyard("compare", "graded:old", "graded:new", "--check"),
        "a gate on history, --dry-run": [*gate, "--dry-run"],
        "a gate on history": gate,
        "a gate on history, --full": [*gate, "--full"],
        "a gate with --baseline": [*gate, "--baseline", "graded:old"],
        "two prompt templates": steelyard("run", "models.toml", "-j", 64, "-m", "openai/misses-5", *prompts),
        "a gate from Python, --full": [sys.executable, "-c", API_GATE],
        "a gate from pytest, --full": [*PYTEST, "gate.toml", "--steelyard-args=--check --full --fresh -j 64"],
        "--best of five models": steelyard("run", "models.toml", "-j", 64, "--best", *models),
    }


def by_size(sizes):
    """Returns the highest peak."""
    costs = defaultdict(list)
    with server() as url:
        for count, rows in itertools.product(sizes, (one_target, several_targets)):
            with tempfile.TemporaryDirectory() as name:
                for label, command in rows(Path(name), count, url).items():
                    costs[label].append(measure(command, name))
    header("CPU seconds", *(f"{count:,} cases" for count in sizes), "Peak MB")
    for label, found in costs.items():
        row(label, *(f"{cost.cpu:.2f}" for cost in found), f"{found[-1].peak_mb:.0f}")
    return max(found[-1].peak_mb for found in costs.values())


def heavy_trials():
    header("200 trials", "CPU ms a trial", "Times the plain trial", "Peak MB")
    tool = {"name": "look", "result": "seen " * 200}
    shapes = {
        "plain, streamed": ({}, 0, {}),
        "a reply of 5,000 pieces": ({"filler": 5000}, 0, {}),
        "six turns of tools": ({}, 0, {"tools": [tool]}),
        "a prompt of 1 MB": ({}, 1_000_000, {}),
    }
    plain = None
    for label, (behaviour, padding, extra) in shapes.items():
        with server(**behaviour) as url, tempfile.TemporaryDirectory() as name:
            cases = write_cases(Path(name, "cases.jsonl"), 200, padding)
            cases.write_text(
                "".join(json.dumps(json.loads(line) | extra) + "\n" for line in cases.read_text().splitlines())
            )
            cost = measure([STEELYARD, "run", cases, "-m", "openai/m", "--base-url", url, "-j", 16, "--json"], name)
        assert json.loads(cost.output)["targets"]["openai/m"]["passed"] == 200
        plain = plain or cost.cpu
        row(label, f"{cost.cpu * 5:.1f}", f"{cost.cpu / plain:.1f}x", f"{cost.peak_mb:.0f}")


def weighing():
    header("`weigh --check`", "Seconds")
    for count in (1, 5000):
        with tempfile.TemporaryDirectory() as name:
            for n in range(count):
                Path(name, f"{n}.md").write_text("word " * 400)
            budgets = {"schema_version": 1, "metrics": {"all": {"files": "*.md", "max": 2000 * count}}}
            Path(name, "token-budgets.json").write_text(json.dumps(budgets))
            row(f"{count:,} files", f"{measure([STEELYARD, 'weigh', '--check'], name).wall:.2f}")


def agents_at_once():
    header("32 trials of Pi", "Seconds", "Passed")
    path = f"{TOOLS}/node/node_modules/.bin:{TOOLS}/agents/node_modules/.bin:/usr/bin:/bin"
    with server() as url, tempfile.TemporaryDirectory() as name:
        write_cases(Path(name, "cases.jsonl"), 32)
        Path(name, "suite.toml").write_text('cases_from = "cases.jsonl"\n[defaults]\nagent = "pi"\ntools = []\n')
        for jobs in (2, 16):
            command = [STEELYARD, "run", "suite.toml", "-m", "openai/m", "--base-url", url, "-j", jobs, "--json"]
            cost = measure(command, name, {"PATH": path})
            row(f"{jobs} at once", f"{cost.wall:.1f}", json.loads(cost.output)["targets"]["openai/m"]["passed"])


if __name__ == "__main__":
    peak_mb = by_size(list(map(int, sys.argv[1:])) or SIZES)
    heavy_trials()
    weighing()
    agents_at_once()
    sys.exit(peak_mb > BUDGET_MB)
