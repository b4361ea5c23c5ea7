"""The repository that a case names, which is only ever read."""

import fcntl
import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from steelyard.core.case import Repo
from steelyard.core.errors import UsageError
from steelyard.core.identity import digest
from steelyard.core.secrets import clip, in_environment, protect, without_logins
from steelyard.environments import cache

_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=", "gc.auto=0", "maintenance.auto=false", "protocol.version=2")
_NAMES_A_REPOSITORY = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR|NAMESPACE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)"
)


def git(
    folder: Path, *arguments: str | Path, stdin: bytes = b"", as_user: bool = True, index: Path | None = None
) -> bytes:
    """What git prints. `as_user` applies the user's settings, which a fetch may need and a checkout must not have."""
    env = {name: value for name, value in os.environ.items() if not _NAMES_A_REPOSITORY.fullmatch(name)}
    if not as_user:
        env = {"PATH": env.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
    if index:
        env["GIT_INDEX_FILE"] = str(index)
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    try:
        done = subprocess.run(["git", *settings, *arguments], cwd=folder, env=env, input=stdin, capture_output=True)
    except OSError as error:
        raise UsageError(f"repo needs git: {error.strerror}") from None
    if done.returncode < 0:
        raise UsageError(f"git was ended by signal {-done.returncode}")
    if done.returncode and done.stderr:  # a question that is answered with "no" prints nothing
        raise UsageError(f"git: {clip(done.stderr.decode(errors='replace'), 400)}")
    return done.stdout


def git_line(folder: Path, *arguments: str | Path) -> str:
    """The one line that git prints."""
    return os.fsdecode(git(folder, *arguments)).removesuffix("\n")


def names_in(listing: bytes) -> list[str]:
    """The items of what git prints with -z."""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


class Source:
    """A repository on this machine: the user's own, or a mirror of a bundle or URL."""

    def __init__(self, repo: Repo) -> None:
        self.label = without_logins(str(repo.path))
        self._unfetched_url = str(repo.path) if repo.is_url else None
        self.working_tree: Path | None = None
        if repo.is_url:
            for password in in_environment({"url": str(repo.path)}):
                protect(password)
            self.folder = cache.section("mirrors") / digest(self.label)
            return
        path = Path(repo.path).expanduser().resolve()
        if not path.exists():
            raise UsageError(f"repo: {path} does not exist")
        if path.is_file():
            status = path.stat()
            self.folder = cache.section("mirrors") / digest([str(path), status.st_size, status.st_mtime_ns])
            if not self.folder.exists():
                self._mirror(str(path))
            return
        self.folder = path
        try:
            is_checkout = git_line(path, "rev-parse", "--is-inside-work-tree") == "true"
        except UsageError as error:
            raise UsageError(f"repo: cannot read {path} as a repository: {error}") from None
        if is_checkout:
            self.folder = self.working_tree = Path(git_line(path, "rev-parse", "--show-toplevel")).resolve()

    def resolve(self, name: str) -> str:
        """The full id of a commit. A URL is asked once in a run, unless the id is full and already known."""
        is_known = _FULL_ID.fullmatch(name) and self.folder.exists() and self._find(name)
        if self._unfetched_url and not is_known:
            self._mirror(self._unfetched_url)
            self._unfetched_url = None
        if commit := self._find(name):
            return commit
        remedy = "fetch it first"
        if git_line(self.folder, "rev-parse", "--is-shallow-repository") == "true":
            remedy = "this is a shallow clone, so run git fetch --unshallow (in GitHub Actions, set fetch-depth: 0)"
        raise UsageError(f'repo: {self.label} has no commit "{name}"; {remedy}')

    def files_among(self, commit: str, names: Collection[str]) -> set[str]:
        """Those of the paths that a commit has. None, if there is no such commit."""
        found = self._find(commit) if names else None
        if not found:
            return set()
        return set(names_in(git(self.folder, "ls-tree", "-z", "--name-only", found, "--", *names)))

    def _find(self, name: str) -> str:
        return git_line(self.folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def _mirror(self, address: str) -> None:
        """The mirror keeps no remote, since the address may hold a password."""
        with self.folder.with_suffix(".lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                if self.folder.exists():
                    git(self.folder, "fetch", "--quiet", "--no-write-fetch-head", "--", address, "+refs/*:refs/*")
                    return
                with cache.building(self.folder) as draft:
                    git(draft, "clone", "--quiet", "--mirror", "--origin=origin", "--template=", "--", address, ".")
                    git(draft, "config", "--remove-section", "remote.origin")
            except UsageError as error:
                raise UsageError(f"repo: cannot fetch {self.label}: {error}") from None

    def patch(self, old: str, new: str) -> bytes:
        """The changes from one commit to another, as `git apply` takes them."""
        flags = ("--patch", "--binary", "--full-index", "--no-renames", "--ignore-submodules")
        return git(self.folder, "-c", "core.quotePath=true", "diff-tree", *flags, old, new)

    def deleted_files(self, old: str, new: str) -> list[str]:
        """The paths that a later commit no longer has."""
        flags = ("-r", "-z", "--no-renames", "--name-only", "--diff-filter=D")
        return names_in(git(self.folder, "diff-tree", *flags, old, new))

    def changed_files(self, old: str, new: str) -> dict[str, tuple[bytes, bool]]:
        """Each plain file that is new or changed in a commit, with its content and whether it is a program."""
        listing = names_in(git(self.folder, "diff-tree", "-r", "-z", "--no-renames", old, new))
        files = {}
        for facts, name in zip(listing[::2], listing[1::2], strict=True):
            _, mode, _, blob, _ = facts.split()
            if mode.startswith("100"):
                files[name] = (git(self.folder, "cat-file", "blob", blob), mode == "100755")
        return files
