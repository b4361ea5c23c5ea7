"""All that an ablation found: the sections' effects, the shorter file that they suggest, and how its check went."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from steelyard.ablation.measuring import Screening, measure
from steelyard.core.provenance import Ablation, Shortening
from steelyard.core.verdict import Verdict
from steelyard.runs import ablation_files, folders
from steelyard.runs.loading import load
from steelyard.runs.results import Results
from steelyard.runs.spending import Spent, spent_by
from steelyard.verdicts.comparison import Comparison, compare
from steelyard.verdicts.gating import verdicts_of
from steelyard.verdicts.pairing import Pairing

_FEWEST_REACHED = 20
"""Where fewer pairs than this, and fewer than half, saw the file, a check would pass whatever was cut."""

Obstacle = Literal["unfinished", "too few pairs", "never read", "nothing scored", "seldom read", "all are kept"]
"""Why no shorter file is proposed."""


class Check(Struct):
    """The shorter file against the whole one."""

    results: Results
    shortening: Shortening
    comparison: Comparison

    @property
    def verdict(self) -> Verdict | None:
        """The gate's. A pass counts only if the model could tell the two files apart in some trial."""
        reach = self.comparison.reach
        if self.comparison.gate == "pass" and reach and not reach.reached:
            return "inconclusive"
        return self.comparison.gate

    @property
    def passed(self) -> bool:
        """Whether the shorter file is recommended."""
        return self.verdict == "pass"

    @property
    def patch_name(self) -> str:
        """Only a patch that passed is named as one."""
        return ablation_files.PATCH if self.passed else ablation_files.UNCONFIRMED_PATCH


class Findings(Struct):
    """An ablation, as far as it has got."""

    results: Results
    """The screening run."""
    note: Ablation
    screening: Screening
    check: Check | None = None
    diff: str | None = None
    """The patch itself, where no folder holds it."""

    @property
    def is_seldom_read(self) -> bool:
        """Whether the model saw the file in fewer than half of the pairs."""
        return 2 * self.screening.reached < self.screening.pairs

    @property
    def obstacle(self) -> Obstacle | None:
        """None where a shorter file is proposed."""
        screening = self.screening
        if self.results.ending is None or self.results.ending.cut_off:
            return "unfinished"
        if screening.pairs and not screening.reached:
            return "never read"
        if screening.pairs and not screening.any_scored:
            return "nothing scored"
        if not screening.is_estimated:
            return "too few pairs"
        if self.is_seldom_read and screening.reached < _FEWEST_REACHED:
            return "seldom read"
        return None if self.left_out else "all are kept"

    @property
    def left_out(self) -> list[int]:
        """The places of the sections that the shorter file lacks."""
        if self.check:
            return self.check.shortening.left_out
        return [place for place, section in enumerate(self.screening.sections) if not section.keep]

    @property
    def patch(self) -> Path | None:
        """The file that holds the patch, once the check has ended."""
        if self.check is None or self.results.path is None:
            return None
        path = self.results.path / self.check.patch_name
        return path if path.is_file() else None

    @property
    def verdict(self) -> Verdict | None:
        """That of the check, once it has begun."""
        return self.check.verdict if self.check else None

    @property
    def is_unanswered(self) -> bool:
        """Whether it has come neither to a verdict nor to the finding that all sections should stay."""
        return self.check is None and self.obstacle != "all are kept"

    @property
    def runs(self) -> list[Results]:
        """The screening, and the check if it has begun."""
        return [self.results, self.check.results] if self.check else [self.results]

    @property
    def spent(self) -> Spent:
        """Over both stages."""
        return spent_by(self.runs)


def read(results: Results) -> Findings:
    """The findings of a screening run, with the check that its folder holds."""
    note = results.manifest.notes.ablation
    assert note
    findings = Findings(results, note, measure(results, note))
    if results.path and has_check(results.path):
        findings.check = check_of(load(results.path / ablation_files.CHECK))
    return findings


def has_check(folder: Path) -> bool:
    """Whether the check of the screening run in a folder has begun."""
    return (folder / ablation_files.CHECK / folders.MANIFEST).is_file()


def check_of(results: Results) -> Check:
    """The run of a check, with its gate's verdict."""
    shortening = results.manifest.notes.shortening
    assert shortening
    whole, shorter = results.values()
    (verdict,) = verdicts_of(results)
    return Check(results, shortening, compare(whole, shorter, Pairing(results.planned_order()), verdict.result))
