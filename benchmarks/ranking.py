"""What `--best` saves, and how often it picks the best, on MMLU-Pro's published outputs.

    python benchmarks/ranking.py FOLDER [--runs 100]

FOLDER holds the zip files of that project's eval_results. Each run draws ten models and 2,000 questions.
"""

import argparse
import json
import random
import statistics
import zipfile
from pathlib import Path

from steelyard.core.identity import NO_HASHES, TargetKey
from steelyard.core.manifest import Manifest, SuiteHashes, TargetManifest
from steelyard.core.plan import Plan
from steelyard.core.trial import TrialSummary
from steelyard.core.usage import Metrics
from steelyard.runs.results import Results
from steelyard.verdicts.elimination import eliminate

MODELS = 10
CASES = 2000


def read(folder):
    """By model, whether it got each question right."""
    models = {}
    for path in sorted(folder.glob("*.zip")):
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if name.endswith(".json") and "MACOSX" not in name)
            rows = [row for row in json.loads(archive.read(name)) if isinstance(row, dict)]
        models[path.stem] = {str(row["question_id"]): row.get("pred") == row["answer"] for row in rows}
    return models


def race(models, cases, seed):
    """The pick of a run with --best, its trials, and the models that it kept to the end."""
    plan = Plan(cases, list(models), 1, seed, shuffled=True)
    targets = dict.fromkeys(models, TargetManifest({}, "", TargetKey("")))
    results = Results(Manifest(id="", suite="", started="", targets=targets, hashes=SuiteHashes(""), plan=plan), None)
    left = list(models)

    def run(pairs):
        for case, repeat in pairs:
            for name in left:
                outcome = "pass" if models[name][case] else "fail"
                results.add(TrialSummary(case, name, repeat, outcome, None, None, (), Metrics(), None, NO_HASHES))

    for batch in eliminate(results, left):
        run(batch)
    if len(left) > 1:
        run(plan.pairs())
    return max(left, key=lambda name: results[name].summary.passed), results.count(), left


def dropped_among_equals(runs, rng):
    """The share of ten equally good models that are dropped, on 200 cases."""
    cases = list(map(str, range(200)))
    dropped = 0
    for seed in range(runs):
        models = {f"m{number}": {case: rng.random() < 0.7 for case in cases} for number in range(MODELS)}
        *_, left = race(models, cases, seed)
        dropped += MODELS - len(left)
    return dropped / (MODELS * runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    published = read(args.folder)
    questions = sorted(set.intersection(*map(set, published.values())))
    rng = random.Random(1)
    trials = []
    right_with_best = 0
    right_in_full = 0
    for seed in range(args.runs):
        models = {name: published[name] for name in rng.sample(sorted(published), MODELS)}
        cases = rng.sample(questions, CASES)
        truth = max(models, key=lambda name: sum(map(models[name].get, questions)))
        pick, used, _ = race(models, cases, seed)
        trials.append(used)
        right_with_best += pick == truth
        right_in_full += truth == max(models, key=lambda name: sum(map(models[name].get, cases)))
    print(f"{len(published)} models, {len(questions):,} questions, {args.runs} runs of {MODELS * CASES:,} trials")
    print(f"--best: {statistics.fmean(trials):,.0f} trials on average, at most {max(trials):,}")
    print(f"The best model is picked {right_with_best} times, and {right_in_full} times by the whole run")
    print(f"Of ten equal models, {dropped_among_equals(5 * args.runs, rng):.1%} are dropped")


if __name__ == "__main__":
    main()
