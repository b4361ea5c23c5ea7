"""The fixtures of a stored run of two revisions, in which each side has its own project files again."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.core.manifest import Manifest
from steelyard.core.texts import Texts
from steelyard.environments.git_sources import Source
from steelyard.environments.trees import Tree, put, vacate
from steelyard.suites.revision_fixtures import short_hash
from steelyard.suites.suite import Suite, Variant
from steelyard.targets.repo_projects import project_files_of

_FILE_HASH = re.compile(r"(?P<content>[0-9a-f]{8})(?P<executable>, executable)?")
"""A project file in which the sides differ, as a target's settings have it under its path."""


def with_own_project_files(suite: Suite, manifest: Manifest, texts: Mapping[str, Texts], scratch: Path) -> Suite:
    """The suite for a regrade. `texts` are those that the run kept, and the folders are made in `scratch`."""
    assert manifest.notes.project_root
    home = (suite.root / manifest.notes.project_root).resolve()
    shared = manifest.notes.repo_files or {}
    hashes = {name: _file_hashes(shared | target.settings) for name, target in manifest.targets.items()}
    known = sorted({path for own in hashes.values() for path in own})
    variants = dict(suite.variants)
    for name in hashes:
        files = _StoredFiles(known, hashes[name], texts.get(name, {}), manifest.notes.repo_files is not None)
        side = _StoredSide(name, home, files, _private_paths(suite), scratch)
        given = [suite.case_for(name, case) for case in suite.cases]
        variants[name] = Variant({case.id: side.given(case) for case in given}, texts=texts.get(name, {}))
    return replace(suite, variants=variants)


def _file_hashes(settings: Mapping[str, object]) -> dict[str, re.Match[str]]:
    found = {key: _FILE_HASH.fullmatch(value) for key, value in settings.items() if isinstance(value, str)}
    return {path: match for path, match in found.items() if match and path != "version"}  # a function's may be a date


def _private_paths(suite: Suite) -> list[Path]:
    answers = [path for case in suite.cases for path in (case.hidden, case.solution) if isinstance(path, Path)]
    return [*suite.private_paths(), *answers]


class _StoredFiles(Struct):
    """What a run kept of one side's project files, by their paths in the project."""

    known: list[str]
    """Those that either side had. Of a fixture, only those in which they differed."""
    hashes: Mapping[str, re.Match[str]]
    texts: Texts
    covers_repos: bool
    """Whether a repository had no others."""


class _StoredSide:
    """Puts one side's versions of the project files, whose paths start at `home`, into copies of folders."""

    def __init__(self, name: str, home: Path, files: _StoredFiles, private: list[Path], scratch: Path) -> None:
        self._name = name
        self._home = home
        self._files = files
        self._private = private
        self._scratch = scratch
        self._folders: dict[tuple[Path, bool], Path] = {}

    def given(self, case: Case) -> Case:
        """The case as the side had it, where a check could tell."""
        if not any(grader.uses or grader.function for grader in case.graders()):
            return case
        if case.files:
            return replace(case, files=self._folder(case.files, is_repo=False))
        repo = case.repo
        if repo and not repo.is_url and Path(repo.path).is_dir() and (top := Source(repo).working_tree):
            return replace(case, repo=replace(repo, project=self._folder(top, is_repo=True)))
        return case

    def _folder(self, today: Path, is_repo: bool) -> Path:
        if (today, is_repo) not in self._folders:
            self._folders[today, is_repo] = self._made(today, is_repo)
        return self._folders[today, is_repo]

    def _made(self, today: Path, is_repo: bool) -> Path:
        paths = [path for path in self._files.known if (self._home / path).is_relative_to(today.resolve())]
        is_complete = is_repo and self._files.covers_repos and today.is_relative_to(self._home)
        if not (paths or is_complete):
            return today
        tree = project_files_of(today) if is_repo else Tree(today, self._private)
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        if not is_complete:
            tree.copy(folder)
        for path in paths:
            name = (self._home / path).relative_to(tree.root).as_posix()
            stored = self._files.hashes.get(path)
            if stored is None:
                vacate(folder, name)
            elif name not in tree.files or short_hash(tree.read(name)) != stored["content"]:
                put(folder, name, self._content(path), bool(stored["executable"]))
            elif tree.is_link(name):
                tree.overlay(folder, [name])
            else:
                put(folder, name, tree.read(name), bool(stored["executable"]))
        return folder

    def _content(self, path: str) -> bytes:
        content = (self._files.texts.get(path) or "").encode()
        if short_hash(content) != self._files.hashes[path]["content"]:
            raise UsageError(
                f"the run did not keep {path} as {self._name} had it, so its workspaces cannot be rebuilt; "
                "use steelyard run"
            )
        return content
