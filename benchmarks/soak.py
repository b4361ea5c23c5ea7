"""A gate of 50,000 trials on a server with mixed faults, killed and resumed at random, must give a clean run's result.

.ci/isolated .venv/bin/python benchmarks/soak.py [CASES]

History has 70% of the baseline's trials. The change reaches a third of the cases, and the others share their replies.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.cli import echo, start, steelyard, write
from support.server import Raw, Say, Server, fail, sse

JOBS = 128
KILLS = 40
HALF = {"choices": [{"delta": {"content": "1"}}]}
FAULTS = [
    fail(429, headers={"retry-after": "0"}),
    fail(500),
    Raw([{"error": {"code": 503, "message": "no provider"}}]),
    Raw(["<html>Bad gateway</html>"], 502),
    sse(HALF),
    sse(HALF, drop=True),
    sse(HALF, {"choices": [], "error": {"code": 502}}),
]
BASELINE = 'cases_from = "cases.jsonl"\ncolumns.ignore = ["reached"]\n[targets.old]\n'
CANDIDATE = '[targets.new]\nprompt = "{% if reached %}please {% endif %}{{prompt}}"\n'


class Provider:
    """Gives each prompt one fixed reply, and counts how often it was paid for."""

    def __init__(self, rng):
        self._rng = rng
        self.fault_rate = 0
        self.paid = Counter()

    def __call__(self, request):
        if self._rng.random() < self.fault_rate:
            return self._rng.choice(FAULTS)
        self.paid[request.prompt] += 1
        number = int(echo(request))
        is_wrong = number % 7 == 0 and not request.prompt.startswith("please")
        return Say(str(number + is_wrong), truncated=number % 31 == 0, input=number % 100 + 1)


def scored_trials(folder):
    path = Path(folder, "trials.jsonl")
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    trials = [json.loads(line) for line in lines if line.endswith(b"\n")]
    return [trial for trial in trials if trial["outcome"] != "error"]


def result(folder):
    """All that must not depend on kills and faults."""
    trials = {
        (trial["case"], trial["target"], trial["repeat"]): (
            *(trial[key] for key in ("outcome", "stop", "output", "position")),
            trial["metrics"]["input_tokens"],
            trial.get("details", {}).get("history"),
        )
        for trial in scored_trials(folder)
    }
    return trials, json.loads(Path(folder, "end.json").read_text())["verdicts"]


def size_of(folder):
    path = Path(folder, "trials.jsonl")
    return path.stat().st_size if path.exists() else 0


def is_finished(folder):
    path = Path(folder, "end.json")
    ending = json.loads(path.read_text()) if path.exists() else {}
    return ending.get("reason") == "complete" and not ending["errors"]


def run_until_killed(command, more_bytes, rng):
    """Resume the run, and send it a signal once it has stored so much more. Returns its exit code."""
    enough = size_of("soaked") + more_bytes
    with start(*command, "soaked", "--resume", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and size_of("soaked") <= enough:
            time.sleep(0.005)
        run.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM]))
    return run.returncode


def tear_last_line():
    with open("soaked/trials.jsonl", "ab") as file:
        file.write(b'{"case":"c1","tar')


def soak(command, server, rng):
    """Returns the exit codes on the way, and how often each prompt was paid for."""
    provider = server.script = Provider(rng)
    provider.fault_rate = 0.1
    endings = Counter()
    while not is_finished("soaked"):
        assert endings.total() < 10 * KILLS, "the run does not finish"
        server.requests.clear()
        stored = {trial["transcript"][0]["content"] for trial in scored_trials("soaked")}
        paid_before = provider.paid.copy()
        code = run_until_killed(command, rng.randrange(2 * size_of("clean") // KILLS), rng)
        endings[code] += 1
        paid_now = provider.paid - paid_before
        assert stored.isdisjoint(paid_now), "a stored reply was paid for again"
        assert set(paid_now.values()) <= {1}, "a reply was not shared"
        if code == -signal.SIGKILL and rng.random() < 0.5:
            tear_last_line()
    return endings, provider.paid


def main(count):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # in a background job, the runs would ignore it
    rng = random.Random(1)
    server = Server(Provider(rng))
    flags = [*server.flags, "-j", JOBS, "--retries", 1]
    write(
        "cases.jsonl", [{"id": f"c{n}", "prompt": f"say {n}", "answer": n, "reached": n % 3 == 0} for n in range(count)]
    )
    steelyard("run", write("alone.toml", BASELINE), *flags, "--limit", count * 7 // 10, code=0, timeout=900)

    command = ["run", write("gate.toml", BASELINE + CANDIDATE), *flags, "--check", "--full", "--seed", 1, "--out"]
    clean = server.script = Provider(rng)
    steelyard(*command, "clean", code=0, timeout=900)
    assert set(clean.paid.values()) == {1}

    endings, paid = soak(command, server, rng)
    trials, verdicts = result("soaked")
    assert verdicts[0]["result"]["history"]
    assert (trials, verdicts) == result("clean")
    assert len(scored_trials("soaked")) == len(trials), "a trial was scored twice"
    assert paid.keys() == clean.paid.keys()
    paid_again = paid.total() - len(paid)
    kills = endings.total() - endings[0]
    assert paid_again <= JOBS * kills
    print(f"{len(trials):,} trials and the verdict equal a clean run's. Exit codes on the way: {dict(endings)}")
    print(f"{len(paid):,} replies were needed, and {paid_again:,} that were in flight at a kill were paid for again.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(int(sys.argv[1]) if sys.argv[1:] else 25_000)
