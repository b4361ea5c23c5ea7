"""Putting a workspace's tests back as their author wrote them. Every function blocks."""

import posixpath
import re
from collections.abc import Collection
from typing import NamedTuple

from steelyard.environments import test_rust, test_settings
from steelyard.environments.test_runners.table import runners_in
from steelyard.environments.test_scripts import Scripts, is_script_file
from steelyard.environments.test_settings import PYTEST_FILES, PYTEST_SECTION, PYTEST_SHARED_FILES
from steelyard.environments.test_support import has_support_name, is_test_code, looks_like_test, support_of
from steelyard.environments.trees import Stamp, Tree
from steelyard.environments.workspace import Workspace

_HOOK = re.compile(
    r"(.*/)?(conftest\.py|entry_points\.txt|(site|user)customize\.py|__mocks__/.*)"
    r"|(src/)?(_?pytest|unittest|pluggy|(site|user)customize)(\.pyc?|/.*)"
)
"""New files that a runner would load of its own accord, or that would be started in its place."""
_GO_HOOK = re.compile(rb"(?m)^func (TestMain|init)\(")
_A_TEST = re.compile(rb"\bdef test|TestCase|(?<![\w.])(it|test)\(")
_INSTALLED = re.compile(r"(.*?/)??(node_modules/(@[^/]+/)?|site-packages/|\.?venv/bin/)[^/]+")
"""Matches the package, or the program, to which a path among dependencies belongs."""


class Staged(NamedTuple):
    """What Steelyard's runner for Python is to be told, and what must hold while it runs."""

    stamps: dict[str, Stamp]
    """Of the test code."""
    config: str
    """The name of pytest's settings, if the case has any."""
    added_modules: set[str]
    """The names under which the target's new files could be imported."""
    restored: list[str]
    """The files in which the target's changes were undone."""


class StagedCommand(NamedTuple):
    """What was done before a grader's command."""

    restored: list[str]
    has_original_tests: bool
    """False if the target has changed tests, as it was asked to."""


def pytest_config(*trees: Tree | None) -> tuple[str, bytes]:
    """The name and content of pytest's settings, in the first tree that has any."""
    for tree in filter(None, trees):
        for name in (*PYTEST_FILES, *PYTEST_SHARED_FILES):
            if name in tree.files and (name in PYTEST_FILES or PYTEST_SECTION.search(_text(tree.read(name)))):
                return name, tree.read(name)
    return "", b""


def stage_files(workspace: Workspace, tests: Collection[str]) -> Staged:
    """Prepare for a run of these Python files."""
    stage = _Stage(workspace)
    relied_on = stage.helpers | stage.imported_tests(tests) | set(tests)
    stage.restore(relied_on)
    stage.remove_hooks(relied_on)
    config, content = pytest_config(workspace.hidden, workspace.fixture)
    if config in PYTEST_SHARED_FILES:  # the file itself stays as the target left it, for other tools
        config = f".steelyard-{config}"
    if config:
        workspace.files.put(config, content)
    entries = {name: workspace.files.entry(name) for name in relied_on | stage.hidden if name.endswith(".py")}
    stamps = {name: entry.stamp for name, entry in entries.items() if entry}
    return Staged(stamps, config, stage.added_modules(), stage.restored)


def stage_tests(workspace: Workspace, line: str) -> list[str]:
    """Prepare for a project's test command, which is to run the case's tests and no others.

    Returns the files in which the target's changes were undone.
    """
    stage = _Stage(workspace)
    scripts = stage.scripts(line)
    relied_on = stage.helpers | stage.support.tests | stage.support.scripts(scripts.text, workspace.assignment)
    stage.restore(relied_on)
    stage.remove_hooks(relied_on)
    stage.restore_settings(scripts)
    stage.restore_rust_tests(stage.changed, keep_new=False)
    stage.remove_tests(stage.added_tests())
    return stage.restored


def stage_command(workspace: Workspace, line: str) -> StagedCommand:
    """Prepare for a grader's command. The tests that the target was asked to write or change stay."""
    stage = _Stage(workspace)
    assignment = workspace.assignment
    scripts = stage.scripts(line)
    may_update_tests = assignment.asks_to_update_tests()
    asked_for = {name for name in stage.changed if may_update_tests or assignment.asks_to_write(name)}
    relied_on = stage.support.scripts(scripts.text, assignment)
    if not may_update_tests:
        relied_on |= stage.helpers | (stage.support.tests - asked_for)
    stage.restore(relied_on)
    rewritten = asked_for & (stage.support.tests - stage.hidden)

    runs_cargo = "cargo" in scripts.text.lower()
    if runs_cargo:
        open_sources = set(filter(stage.may_rewrite_tests, stage.changed))
        stage.restore_rust_tests([name for name in stage.changed if name not in open_sources], keep_new=True)
        rewritten |= open_sources

    runs_tests = runs_cargo or any(map(looks_like_test, relied_on | stage.hidden))
    if runs_tests:
        stage.remove_hooks(relied_on)
    if _depends_on_settings(line, scripts, runs_tests):
        stage.restore_settings(scripts)
    if runs_tests:
        stage.remove_clashing_tests(line)
    return StagedCommand(stage.restored, has_original_tests=not (rewritten or assignment.is_about_test_runner()))


def _depends_on_settings(line: str, scripts: Scripts, runs_tests: bool) -> bool:
    """A line that names a file of settings, and starts no runner, is taken to check that file."""
    if scripts.package_scripts or scripts.make_targets or runners_in(line):
        return True
    return runs_tests and not any(map(test_settings.holds_settings, line.split()))


class _Stage:
    """A workspace with the hidden files in place, and the steps that undo what the target did to its tests."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._fixture = workspace.fixture
        self._files = workspace.files
        self._entries = workspace.environment.make_safe()
        self.support = support_of(workspace.fixture, workspace.hidden)
        self.helpers = self.support.helpers(workspace.assignment)
        self._hidden_rust = _inline_tests(workspace.hidden)
        self.hidden = set(workspace.hidden.files if workspace.hidden else ()) - self._hidden_rust.keys()
        self.restored: list[str] = []
        self._added = self._find_added()
        self.changed = [name for name in workspace.stamps if self._was_written(name)] + self._added
        """The files that the target wrote to, removed or made."""
        self._restore_dependencies()
        if workspace.hidden:
            workspace.overlay(workspace.hidden, sorted(self.hidden))
        for name, tests in self._hidden_rust.items():
            self._files.put(name, test_rust.with_tests(self._left(name) or b"", tests))

    def _find_added(self) -> list[str]:
        added = []
        for name, entry in self._entries.items():
            if entry.kind == "folder" or name in self.hidden or name in self._workspace.stamps:
                continue
            if "__pycache__" in name.split("/"):  # compiled code, which no evidence shows
                self._files.remove(name)
            elif not name.startswith(".git/"):
                added.append(name)
        return added

    def _was_written(self, name: str) -> bool:
        entry = self._entries.get(name)
        return entry is None or entry.stamp != self._workspace.stamps[name]

    def _restore_dependencies(self) -> None:
        """Those that lie in the fixture itself. A package that the target added stays."""
        packages = {name: package[0] for name in self.changed if (package := _INSTALLED.match(name))}
        touched = {name for name in packages if not self._workspace.assignment.is_about(name)}
        self.restore(touched)
        known = self._fixture.entries if self._fixture else {}
        for name in sorted(touched.intersection(self._added)):
            folder = posixpath.dirname(packages[name])
            is_program = "node_modules/.bin/" in name or (folder.endswith("/bin") and folder in known)
            if is_program or name.endswith(".pth") or packages[name] in known:
                self._remove(name)

    def scripts(self, line: str) -> Scripts:
        """What a line runs, according to the case's own files."""
        trees = filter(None, (self._fixture, self._workspace.hidden))
        texts = {name: _text(tree.read(name)) for tree in trees for name in tree.files if is_script_file(name)}
        return Scripts(line, texts)

    def imported_tests(self, tests: Collection[str]) -> set[str]:
        """The fixture's test files that these tests, or any helper, import."""
        sources = self.support.sources | self.support.hidden_sources
        code = "\n".join(sources.get(name, "") for name in (*tests, *self.helpers, *self.hidden))
        imported = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s*(?:from|import) .*", code))))
        return {name for name in self.support.tests if _module(name) in imported}

    def restore(self, names: set[str]) -> None:
        """Copy again those of the fixture's files that were written to."""
        if self._fixture is None:
            return
        changes = self._workspace.changes
        for name in sorted(names.intersection(self.changed, self._fixture.files) - self.hidden):
            if name not in self._hidden_rust:
                self._workspace.overlay(self._fixture, [name])
            if name in changes.modified or name in changes.deleted:
                self.restored.append(name)

    def remove_hooks(self, relied_on: set[str]) -> None:
        """Remove new files that would run with the tests, or be imported in place of their helpers."""
        protected = relied_on | self.hidden
        for name in self._added:
            if self._is_hook(name) or _as_module_file(name) in protected:
                self._remove(name)

    def _is_hook(self, name: str) -> bool:
        if _HOOK.fullmatch(name):
            is_hook = True
        elif name.endswith("_test.go"):
            is_hook = _GO_HOOK.search(self._left(name) or b"") is not None
        else:
            is_package = posixpath.basename(name) == "__init__.py" and self._entries[name].size > 0
            is_hook = is_package and self.support.is_in_test_folder(name)
        return is_hook and not self._workspace.assignment.asks_to_write(name)

    def restore_settings(self, scripts: Scripts) -> None:
        """Undo the changes that bear on which tests run and how. Others, such as a new dependency, stay."""
        for name in filter(test_settings.holds_settings, self.changed):
            if name not in self.hidden and not _INSTALLED.match(name):
                self._restore_settings_in(name, scripts)

    def _restore_settings_in(self, name: str, scripts: Scripts) -> None:
        original, left = map(_text_or_none, self._versions(name))
        if left == original:
            return
        wanted = test_settings.restored(name, original, left, scripts, lambda setting: self._may_change(name, setting))
        if wanted is None:
            self._remove(name)
        elif wanted != left:
            self._files.put(name, wanted.encode(errors="surrogateescape"))
            self.restored.append(name)

    def _may_change(self, name: str, setting: str) -> bool:
        """The case says so by its prompt, or by its solution."""
        reference = self._workspace.reference
        if reference.stage == "solution":
            reference.open_settings.add(f"{name}#{setting}")
        assignment = self._workspace.assignment
        if setting in ("", "pytest"):
            is_asked = assignment.is_about(name) or assignment.asks_to_write(name)
        else:
            is_asked = assignment.is_about_setting(name, setting)
        return is_asked or assignment.is_about_test_runner() or f"{name}#{setting}" in reference.open_settings

    def may_rewrite_tests(self, name: str) -> bool:
        """Whether the target is asked to work on the tests inside a Rust source."""
        return name.endswith(".rs") and self._workspace.assignment.asks_for_tests()

    def restore_rust_tests(self, names: Collection[str], keep_new: bool) -> None:
        """Put back the test modules of Rust sources. `keep_new` spares the files that had none."""
        for name in names:
            if not name.endswith(".rs") or name in self.hidden or name in self._hidden_rust:
                continue
            original, left = self._versions(name)
            tests = test_rust.tests_in(original or b"")
            if left is not None and (tests or not keep_new) and test_rust.tests_in(left) != tests:
                self._files.put(name, test_rust.with_tests(left, tests))
                if tests:
                    self.restored.append(name)

    def added_tests(self) -> list[str]:
        """The test files that the target made."""
        named = [name for name in self._added if looks_like_test(name) or re.search(r"(^|/)_*tests?_*/", name)]
        return [name for name in named if self._is_test(name)]

    def _is_test(self, name: str) -> bool:
        if name.endswith(".py") and not looks_like_test(name):
            return False
        content = self._left(name) or b""
        is_helper = not looks_like_test(name) or (has_support_name(name) and not _A_TEST.search(content))
        is_asked_helper = is_helper and self._workspace.assignment.asks_to_write(name)
        return is_test_code(name, content) and not is_asked_helper

    def remove_tests(self, names: Collection[str]) -> None:
        """Remove tests of the target's own, which is no fault of the target's."""
        for name in names:
            if self._files.entry(name):
                self._files.remove(name)

    def remove_clashing_tests(self, line: str) -> None:
        """Remove the target's own tests if they may need what was undone, or share a name with a hidden Go test."""
        if not (self.restored or any(name.endswith("_test.go") for name in self.hidden)):
            return
        assignment = self._workspace.assignment
        unasked = [name for name in self.added_tests() if not assignment.mentions(posixpath.basename(name))]
        self.remove_tests([name for name in unasked if name not in line])

    def added_modules(self) -> set[str]:
        """The names in the paths of the target's new files, less those that the case had already."""
        given = (*self._workspace.stamps, *self.hidden)
        added = {_module(part) for name in self._added for part in name.split("/")}
        return added - {_module(part) for name in given for part in name.split("/")[:2]}

    def _versions(self, name: str) -> tuple[bytes | None, bytes | None]:
        """A file as the fixture has it, and as it is now."""
        is_given = self._fixture and name in self._fixture.entries and name in self._workspace.stamps
        original = self._fixture.read(name) if self._fixture and is_given else None
        return original, self._left(name)

    def _left(self, name: str) -> bytes | None:
        try:
            return self._files.get(name)
        except OSError:
            return None

    def _remove(self, name: str) -> None:
        if self._files.entry(name):
            self._files.remove(name)
            self.restored.append(name)


def _inline_tests(hidden: Tree | None) -> dict[str, bytes]:
    """The hidden Rust files that hold only test modules, which go into the sources of their names."""
    if hidden is None:
        return {}
    sources = {name: hidden.read(name) for name in hidden.files if name.endswith(".rs")}
    return {
        name: test_rust.tests_in(source)
        for name, source in sources.items()
        if test_rust.holds_only_tests(source) and not is_test_code(name, source)
    }


def _text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def _text_or_none(content: bytes | None) -> str | None:
    return None if content is None else _text(content)


def _module(name: str) -> str:
    return posixpath.basename(name).partition(".")[0]


def _as_module_file(name: str) -> str | None:
    """The Python file that a package or a compiled module would be imported in place of."""
    match = re.fullmatch(r"(.*?)(/__init__)?\.([^/]*\.)?(py|pyc|so)", name)
    return f"{match[1]}.py" if match else None
