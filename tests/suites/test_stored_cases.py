"""Stored trials beside cases that have since been labelled otherwise."""

from steelyard import Case, Model, compare_runs, run
from steelyard.graders import answer


def test_a_categorys_line_goes_by_todays_labels(server):
    def cases(category):
        return [Case(f"c{n}", "Why?", [answer(42)], category=category) for n in range(8)]

    server.script = lambda request: "7" if request.messages[0]["role"] == "system" else "42"
    stored = run(cases(None), Model("openai/m", server.url))
    gate = {"category": {"law": {"pass_rate": {"max_drop_points": 5}}}}
    broken = run(cases("law"), Model("openai/m", server.url, system="Guess."), baseline=stored, gate=gate)
    assert broken.gate == "fail"
    assert compare_runs(stored, broken["openai/m"]).gate == "fail"
