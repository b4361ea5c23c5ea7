"""The data behind the grid: a small index that the page reads at once, and blocks that it reads on demand."""

import base64
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from steelyard.core.images import images_of
from steelyard.core.text import safe
from steelyard.core.transcript import Image
from steelyard.reports.html import grid, trial_view
from steelyard.reports.html.blocks import Blocks, Location
from steelyard.reports.html.grid import GridRow, Mark
from steelyard.reports.report import Report
from steelyard.reports.text import short_names
from steelyard.reports.trials import labelled
from steelyard.runs.images import stored_image
from steelyard.verdicts.pairing import same_run

LOG_CHARS = 30_000_000
"""Of all evidence files but diffs, past which they are only listed: an agent's logs dwarf its transcript."""
IMAGE_BYTES = 50_000_000
"""Of all images. Those of the most pressing cases come first."""

_StoredImage = tuple[Path | None, Image]
"""An image, with the folder of its run."""


class Index(Struct):
    """What `store.js` reads at once."""

    targets: list[str]
    headings: list[str]
    """The targets' short names."""
    baselines: list[int]
    """For each target, the one that it is shown beside."""
    cases: list[GridRow]
    images: dict[str, Location]
    """By their hashes."""


def pack(report: Report, blocks: Blocks) -> Index:
    """Add every trial and image to the blocks, and give their index."""
    columns = grid.columns(report)
    peers = {label: _peers(report, label, columns) for label in columns}
    rows = _planned_rows(report)
    images: dict[str, list[_StoredImage]] = defaultdict(list)
    log_chars = 0
    for label, trial in labelled(report):
        results = report.arms[label].results
        view = trial_view.of(trial, results.evidence(trial), peers[label], with_logs=log_chars < LOG_CHARS)
        log_chars += sum(len(file.content) for file in view.files)
        row = rows.get(trial.case) or rows.setdefault(trial.case, GridRow(safe(trial.case)))
        row.category = safe(trial.category or "")
        row.marks.append(Mark(columns[label], trial.repeat, trial.outcome, *blocks.add(view), trial.details.skill_used))
        for image in images_of(trial.transcript):
            images[row.name].append((results.path, image))
    ordered = grid.tagged_and_ordered(report, rows)
    shown_images = (image for row in ordered for image in images.get(row.name, ()))
    targets = list(map(safe, columns))
    return Index(
        targets=targets,
        headings=short_names(targets),
        baselines=grid.baselines(report, columns),
        cases=ordered,
        images=_add_images(shown_images, blocks),
    )


def _planned_rows(report: Report) -> dict[str, GridRow]:
    return {
        case: GridRow(safe(case), safe(run.manifest.categories.get(case, "")))
        for run in report.runs
        for case in run.manifest.plan.cases
    }


def _peers(report: Report, label: str, columns: dict[str, int]) -> dict[str, int]:
    """The column of each target of the same run, by its name there."""
    own = report.arms[label]
    return {arm.name: columns[other] for other, arm in report.arms.items() if same_run(arm, own)}


def _add_images(images: Iterable[_StoredImage], blocks: Blocks) -> dict[str, Location]:
    """Add each image once, until the page is full."""
    locations = {}
    size = 0
    for run, image in images:
        if image.sha256 in locations:
            continue
        if size >= IMAGE_BYTES:
            locations[image.sha256] = blocks.add("[the page is full; this image is in the run's folder]")
        elif content := stored_image(run, image):
            size += len(content)
            address = f"data:{image.media_type};base64,{base64.b64encode(content).decode()}"
            locations[image.sha256] = blocks.add(address)
    return locations
