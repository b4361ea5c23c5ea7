"""A run's records, as its redacted copy has them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from msgspec.structs import replace

from steelyard.core.attempt import now
from steelyard.core.details import NO_DETAILS, Details
from steelyard.core.images import images_of
from steelyard.core.manifest import FORMAT, Ending, Manifest, TargetManifest
from steelyard.core.metrics import OF_CATEGORY, category_metric
from steelyard.core.provenance import Provenance, Redaction
from steelyard.core.transcript import Image
from steelyard.core.trial import Failure, Files, Score, Trial
from steelyard.core.verdict import Breakage, StoredVerdict, ThresholdResult
from steelyard.reports.redacted import settings
from steelyard.reports.redacted.records import Rewriter, rewrite
from steelyard.reports.redacted.redactor import Redactor
from steelyard.reports.redacted.settings import REMOVED
from steelyard.runs import folders
from steelyard.runs.results import Results
from steelyard.verdicts.gating import verdicts_of

T = TypeVar("T")

_EVENT_STREAM = "events.jsonl"
"""An agent's holds replies in pieces, and no rule can see a secret in those."""
_LONGEST_FILE_NAME = 240


class _Eraser:
    """Removes every text, and redacts the names that figures stand under."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def text(self, text: str, key: str = "") -> str:
        return text and REMOVED

    def names(self, names: Iterable[str]) -> dict[str, str]:
        return self._redactor.names(names)


class RedactedRun:
    """One pass over a run."""

    def __init__(self, results: Results, redactor: Redactor, metrics_only: bool) -> None:
        self._results = results
        self._redactor = redactor
        self._metrics_only = metrics_only
        self._free_text: Rewriter = _Eraser(redactor) if metrics_only else redactor
        self._removed = redactor.removed
        self._images: set[Image] = set()
        """Those that have been left out. No rule can see what one shows."""
        manifest = results.manifest
        self._targets = redactor.names(manifest.targets)
        if _is_bundled(manifest):  # reports know these cases by name
            self._cases = {case: case for case in manifest.plan.cases}
        else:
            self._cases = redactor.names(manifest.plan.cases)
        gated = [named[0] for named in map(category_metric, manifest.gate or ()) if named]
        found = {trial.category for trial in results.summaries() if trial.category}
        self._categories = redactor.names(sorted(found.union(gated, manifest.categories.values())))

    def trials(self) -> Iterator[tuple[Trial, Files]]:
        """Each trial that counts, with its evidence."""
        for trial in self._results.trials():
            yield self._trial(trial), self._evidence(self._results.evidence(trial))

    def _trial(self, trial: Trial) -> Trial:
        content = replace(trial, case="", target="", category=None, details=NO_DETAILS, evidence=None)
        for image in set(images_of(trial.transcript)) - self._images:
            self._images.add(image)
            self._removed["Image"] += 1
        if self._metrics_only:
            self._removed["Transcript, with its output and reasons"] += 1
            content = _without_text(content)
        else:
            self._removed.update("Provider's signed block" for message in trial.transcript if message.native)
            content = _without_providers_marks(content)
        return replace(
            rewrite(content, self._redactor),
            case=self._case(trial.case),
            target=self._targets[trial.target],
            category=trial.category and self._categories[trial.category],
            details=self._details(trial.details),
        )

    def _details(self, details: Details) -> Details:
        details = replace(details, target_inputs=None, check_inputs=None)
        if self._metrics_only:  # even the keys of these may be anyone's text
            reported = details.agent_reported
            if reported and reported.permission_denials:
                reported = replace(reported, permission_denials=[REMOVED] * len(reported.permission_denials))
            details = replace(details, other=None, criteria=None, other_requests=None, agent_reported=reported)
        if details == NO_DETAILS:
            return NO_DETAILS
        return rewrite(details, self._free_text)

    def _evidence(self, files: Files) -> Files:
        kept = {}
        for name, data in files.items():
            text = _as_text(data)
            if self._metrics_only:
                self._removed["Evidence file"] += 1
            elif text is None:
                self._removed["File that is not UTF-8 text"] += 1
            elif name == _EVENT_STREAM:
                self._removed["Agent's event stream"] += 1
            else:
                kept[name.encode(errors="replace").decode()] = self._redactor.text(text).encode()
        # A masked name may no longer be a path below the folder, so each part is masked on its own.
        parts = self._redactor.names(dict.fromkeys(part for name in kept for part in name.split("/")))
        return {
            "/".join(parts[part][:_LONGEST_FILE_NAME] for part in name.split("/")): data for name, data in kept.items()
        }

    def ending(self) -> Ending | None:
        """It holds the original's verdicts, even if that stored none: a verdict can rest on what is masked."""
        results = self._results
        if results.ending is None:
            return None
        ending = rewrite(replace(results.ending, verdicts=[], dropped=[]), self._free_text)
        if self._metrics_only and ending.reason == "unchanged":
            ending = replace(ending, message="Nothing under test differs between the two revisions.")
        return replace(
            ending,
            trials=results.count(),
            rule=ending.rule or results.manifest.rule,
            verdicts=[self._verdict(verdict) for verdict in verdicts_of(results)],
            dropped=[self._targets[name] for name in results.ending.dropped],
        )

    def _verdict(self, verdict: StoredVerdict) -> StoredVerdict:
        result = verdict.result
        history = result.history
        return StoredVerdict(
            verdict.baseline and self._targets[verdict.baseline],
            self._targets[verdict.candidate],
            replace(
                result,
                lines=[self._line(line) for line in result.lines],
                confidence=replace(result.confidence, by_metric=self._by_metric(result.confidence.by_metric)),
                blocked=rewrite(result.blocked, self._free_text),
                breakage=result.breakage and self._breakage(result.breakage),
                history=history and replace(history, set_aside=rewrite(history.set_aside, self._free_text)),
            ),
        )

    def _line(self, line: ThresholdResult) -> ThresholdResult:
        return replace(line, metric=self._metric(line.metric), note=self._redactor.text(line.note))

    def _by_metric(self, values: dict[str, T]) -> dict[str, T]:
        return {self._metric(metric): value for metric, value in values.items()}

    def _metric(self, metric: str) -> str:
        """A metric's name may hold that of a category."""
        named = category_metric(metric)
        if named is None:
            return metric
        category, rate = named
        return f"{OF_CATEGORY}{self._categories.get(category) or self._redactor.text(category)}.{rate}"

    def _breakage(self, breakage: Breakage) -> Breakage:
        return replace(
            breakage,
            broke=[replace(each, case=self._case(each.case)) for each in breakage.broke],
            suspects=[replace(each, case=self._case(each.case)) for each in breakage.suspects],
            unscored=list(map(self._case, breakage.unscored)),
        )

    def _case(self, case: str) -> str:
        return self._cases.get(case) or self._redactor.text(case)

    def manifest(self) -> Manifest:
        """To be asked for last, since it lists what was removed."""
        original = self._results.manifest
        plan = replace(
            original.plan,
            cases=[self._cases[case] for case in original.plan.cases],
            targets=[self._targets[name] for name in original.plan.targets],
        )
        copy = replace(
            original,
            format=FORMAT,
            id=self._redactor.patterns_only(original.id),
            suite=self._redactor.text(original.suite),
            suite_path=None if self._metrics_only else rewrite(original.suite_path, self._redactor),
            tag=rewrite(original.tag, self._redactor),
            targets=self._target_manifests(),
            unidentified=rewrite(original.unidentified, self._free_text),
            versions=rewrite(original.versions, self._redactor),
            notes=self._provenance(original.notes),
            plan=plan,
            categories={self._case(case): self._categories[name] for case, name in original.categories.items()},
            gate=original.gate and self._by_metric(original.gate),
        )
        self._mark_as_redacted(copy)
        return copy

    def _target_manifests(self) -> dict[str, TargetManifest]:
        originals = self._results.manifest.targets
        all_settings = self._settings([target.settings for target in originals.values()])
        return {
            self._targets[name]: replace(
                target,
                settings=own_settings,
                facts=rewrite(target.facts, self._redactor),
                unidentified=rewrite(target.unidentified, self._free_text),
                reused_from=target.reused_from and self._redactor.patterns_only(target.reused_from),
                own_keys=None,  # a copy is never history, and they name the cases
            )
            for (name, target), own_settings in zip(originals.items(), all_settings, strict=True)
        }

    def _settings(self, sides: list[settings.Settings]) -> list[settings.Settings]:
        return settings.redact(sides, self._redactor, self._metrics_only)

    def _provenance(self, notes: Provenance) -> Provenance:
        rest = replace(notes, judges=[], sequence=None, redacted=None, repo_files=None)
        if self._metrics_only or notes.redacted:
            rest = replace(rest, remarks=[])
        return replace(
            rewrite(rest, self._free_text),
            judges=self._settings(notes.judges),
            sequence=rewrite(notes.sequence, self._redactor),
        )

    def _mark_as_redacted(self, copy: Manifest) -> None:
        results = self._results
        if results.path and (results.path / folders.ROWS).exists():
            self._removed["File of the cases' rows"] = 1
        if results.damaged:
            self._removed["Unreadable line"] = len(results.damaged)
        copy.notes.redacted = Redaction(copy.id, now(), self._metrics_only, dict(self._removed))
        extent = ", with metrics only" if self._metrics_only else ""
        copy.notes.remarks = [f"This is a redacted copy of run {copy.id}{extent}.", *copy.notes.remarks]


def _is_bundled(manifest: Manifest) -> bool:
    return manifest.bench or (manifest.suite == "speed" and manifest.suite_path is None)


def _as_text(data: bytes) -> str | None:
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode()
    return None


def _without_text(trial: Trial) -> Trial:
    return replace(
        trial,
        output="",
        transcript=[],
        warnings=(),
        scores=tuple(Score(score.name, score.value, REMOVED) for score in trial.scores),
        error=trial.error and Failure(trial.error.kind, REMOVED),
        requests=[replace(request, prefix_break=request.prefix_break and REMOVED) for request in trial.requests],
    )


def _without_providers_marks(trial: Trial) -> Trial:
    """Signed blocks cannot be scanned, and call ids look like secrets, so those go and these are numbered."""
    ids: dict[str, str] = {}

    def numbered(call_id: str) -> str:
        return ids.setdefault(call_id, f"call-{len(ids) + 1}")

    transcript = [
        replace(
            message,
            native=None,
            tool_calls=[replace(call, id=numbered(call.id)) for call in message.tool_calls],
            tool_call_id=message.tool_call_id and numbered(message.tool_call_id),
        )
        for message in trial.transcript
    ]
    return replace(trial, transcript=transcript)
