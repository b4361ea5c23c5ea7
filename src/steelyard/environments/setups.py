"""Running a case's `setup` once, and finding its result again."""

import asyncio
import fcntl
import platform
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from steelyard.core.errors import TrialError
from steelyard.core.identity import digest
from steelyard.core.secrets import clip, redact
from steelyard.environments import cache, setup_inputs
from steelyard.environments.blueprint import Blueprint
from steelyard.environments.confinement import TMP
from steelyard.environments.logs import ending, shell
from steelyard.environments.package_index import CARGO_CONFIG, PackageIndex
from steelyard.environments.provisions import Installation, Installed
from steelyard.environments.setup_inputs import Inputs
from steelyard.environments.setup_outputs import OutputCollector
from steelyard.environments.workspace import Sandbox, Workspace, off_loop
from steelyard.host.files import write_text

SETUP_SECONDS = 1800
_FORMAT = 2
_RECORD = "setup.json"
_LOG_END_BYTES = 500_000
_VARIABLES = {
    "CI": "true",
    "GOFLAGS": "-modcacherw",
    "PIP_BREAK_SYSTEM_PACKAGES": "1",  # without a venv, pip installs into the setup's HOME
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
}


class _Record(Struct):
    """What the cache knows of one run of a setup."""

    inputs: Inputs
    fingerprint: str
    installation: Installation


async def install(line: str, blueprint: Blueprint, sandbox: Sandbox) -> Installed:
    """What a shell line leaves in a workspace: from the cache, or by running it. Raises TrialError if it fails."""
    backend = sandbox.backend
    versions = blueprint.toolchains.versions if blueprint.toolchains else []
    machine = [sys.platform, platform.machine(), sys.base_prefix, backend.name, backend.place(), versions]
    folder = cache.section(f"setups/{digest([_FORMAT, line, machine])}")
    async with _locked(folder / "lock"):
        try:
            return await off_loop(lambda: _find(folder, blueprint)) or await _run(line, blueprint, sandbox, folder)
        except OSError as error:
            raise TrialError("setup", f"cannot keep what its setup made: {error}") from None


@asynccontextmanager
async def _locked(path: Path) -> AsyncIterator[None]:
    """Setups of one line take turns, also between processes, since a later one may find what it needs."""
    with path.open("ab") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.05)
        yield


def _find(folder: Path, blueprint: Blueprint) -> Installed | None:
    for path in sorted(folder.glob(f"result-*/{_RECORD}")):
        record = msgspec.json.decode(path.read_bytes(), type=_Record)
        if _fingerprint(record.inputs, blueprint) == record.fingerprint:
            return Installed(path.parent, record.installation, tuple(record.inputs.files))
    return None


def _fingerprint(inputs: Inputs, blueprint: Blueprint) -> str:
    return inputs.fingerprint(blueprint.fixture, blueprint.checkout.folder.name if blueprint.checkout else None)


async def _run(line: str, blueprint: Blueprint, sandbox: Sandbox, folder: Path) -> Installed:
    index = await off_loop(PackageIndex)
    print(f"Setting up, once: {clip(line)}", file=sys.stderr)
    online = blueprint._replace(network="online", readable=tuple(sorted(index.readable)))
    async with sandbox.build(online) as workspace:
        home = workspace.environment.home_files
        for name, text in index.files.items():
            home.put(name, text.encode())
        reads_are_noted = setup_inputs.notes_reads(workspace.environment.root / TMP)
        await _run_line(line, workspace, index, folder)
        for name in index.files.keys() - {CARGO_CONFIG}:  # Cargo finds its downloads by the name of their source
            home.remove(name)
        return await off_loop(lambda: _keep(line, workspace, index, folder, reads_are_noted))


async def _run_line(line: str, workspace: Workspace, index: PackageIndex, folder: Path) -> None:
    command = [*shell('exec /bin/sh -ec "$0" 2>&1'), line]
    async with workspace.spawn(command, env=_VARIABLES | index.variables) as child:
        done = await child.communicate(b"", SETUP_SECONDS, _LOG_END_BYTES)
    if done.code == 0 and not done.limit:
        return
    output = re.sub(r"(?<=://)[^\s/@]+@", "", redact(done.stdout + done.stderr))
    log = folder / f"failed-{digest(output)}.log"
    write_text(log, output)
    how = done.limit or f"ended with exit code {done.code}"
    raise TrialError("setup", f"its setup {how}: {clip(line)}\n{ending(output)}\nThe whole log is in {log}")


def _keep(line: str, workspace: Workspace, index: PackageIndex, folder: Path, reads_are_noted: bool) -> Installed:
    blueprint = workspace.blueprint
    fixture = blueprint.fixture
    history = blueprint.checkout.history if blueprint.checkout else None
    if reads_are_noted:
        inputs = setup_inputs.observe(workspace.path, workspace.stamps, history, line)
    else:
        inputs = Inputs(sorted(workspace.stamps), history=True)
    fingerprint = _fingerprint(inputs, blueprint)
    given_folders = fixture.entries.keys() - fixture.files if fixture else set()
    if history:
        given_folders.add(".git")
    entry = folder / f"result-{digest([inputs, fingerprint])}"
    with cache.building(entry) as draft:
        collector = OutputCollector(workspace.environment.root, draft, workspace.stamps, given_folders)
        installation = collector.collect(workspace.cwd.parent, index.secrets)
        (draft / _RECORD).write_bytes(msgspec.json.encode(_Record(inputs, fingerprint, installation)))
    return Installed(entry, installation, tuple(inputs.files))
