"""The tools that a direct endpoint gets on a case with files. None of them can leave the workspace."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar

from steelyard.core import limits
from steelyard.core.case import Tool, text_parameters
from steelyard.core.errors import ToolError
from steelyard.environments import disk
from steelyard.environments.base import Folder
from steelyard.environments.test_tool import run_visible_tests, tool_description
from steelyard.environments.trees import Stamp
from steelyard.environments.workspace import Workspace, off_loop

T = TypeVar("T")
_FOLDER = {"path": "A folder; the whole workspace if left out"}
_FILE = {"path": "The file's path, relative to the workspace"}
_SEARCHED_BYTES = 10 * limits.MB


def tools(workspace: Workspace) -> list[Tool]:
    """list_files, search_files, read_file, write_file and run_tests; or a shell, where the workspace is a container."""
    if workspace.machine:
        description = "Run a shell command. Each call has a new shell. Redirect the output of what stays running."
        parameters = text_parameters({"command": "The shell command"})
        return [Tool("shell", description, parameters, lambda arguments: _shell(workspace, arguments))]
    tool = partial(_file_tool, workspace.files)
    query = {"query": "The exact text to find"}
    content = {"content": "The whole new content"}
    return [
        tool(list_files, "List the files in the workspace, with those in subfolders.", {}, _FOLDER),
        tool(search_files, "Find the lines that hold a text, as path:line: text.", query, _FOLDER),
        tool(read_file, "Read a text file.", _FILE, {}),
        tool(write_file, "Create a file, or replace all of its content.", _FILE | content, {}),
        Tool("run_tests", tool_description(workspace), result=lambda _: _run_tests(workspace)),
    ]


def _file_tool(
    folder: Folder, work: Callable[..., str], description: str, required: dict[str, str], optional: dict[str, str]
) -> Tool:
    async def call(arguments: dict[str, Any]) -> str:
        given = {name: arguments.get(name) for name in required}
        given |= {name: arguments[name] for name in optional if arguments.get(name)}
        for name, value in given.items():
            if not isinstance(value, str):
                raise ToolError(f"{name} must be a string")
        return _valid_text(await _on_files(lambda: work(folder, **given)))

    return Tool(work.__name__, description, text_parameters(required, optional), call)


async def _on_files(work: Callable[[], T]) -> T:
    """Do file work, and tell the model of any mistake that is its own."""
    try:
        return await off_loop(work)
    except OSError as error:
        if error.errno in disk.FULL:
            raise disk.full_disk() from None
        raise ToolError(error.strerror) from None
    except (ValueError, RecursionError):
        raise ToolError("that is not a valid path or text") from None


def _valid_text(text: str) -> str:
    return text.encode(errors="replace").decode()


async def _shell(workspace: Workspace, arguments: dict[str, Any]) -> dict[str, Any]:
    from steelyard.environments.container_machines import run_script

    command = arguments.get("command")
    if not isinstance(command, str) or "\0" in command:
        raise ToolError("command must be a string")
    done = await run_script(workspace, _valid_text(command), {}, workspace.sandbox.seconds)
    if done.limit:
        return {"stopped": done.limit, "output": done.stdout}
    return {"exit_code": done.code, "output": done.stdout + done.stderr}


async def _run_tests(workspace: Workspace) -> dict[str, Any]:
    before = await _on_files(lambda: _stamps(workspace.files))
    passed, output = await run_visible_tests(workspace, sorted(before))
    wanted = {name for name, stamp in before.items() if workspace.leftovers.get(name) != stamp}
    after = await _on_files(lambda: _stamps(workspace.files))
    workspace.leftovers = {name: stamp for name, stamp in after.items() if name not in wanted}
    return {"passed": passed, "output": _valid_text(output)}


def _stamps(folder: Folder, path: str = ".") -> dict[str, Stamp]:
    return {name: entry.stamp for name, entry in folder.entries(path).items() if entry.kind != "folder"}


def list_files(folder: Folder, path: str = ".") -> str:
    """One path a line."""
    return "\n".join(sorted(_stamps(folder, path))) or "no files"


def search_files(folder: Folder, query: str, path: str = ".") -> str:
    """A literal search, which stops once there is more than a tool may return."""
    found = []
    size = 0
    for line in _matches(folder, query.encode(), path):
        found.append(line)
        size += len(line)
        if size > limits.TOOL_OUTPUT_CHARS:
            break
    return "\n".join(found) or "no matches"


def _matches(folder: Folder, query: bytes, path: str) -> Iterator[str]:
    for name in sorted(_stamps(folder, path)):
        try:
            data = folder.get(name, _SEARCHED_BYTES + 1)
        except OSError:
            continue
        if b"\0" in data:
            continue
        if query in data:
            for number, line in enumerate(data.splitlines(), 1):
                if query in line:
                    yield f"{name}:{number}: {line[:300].decode(errors='replace')}"
        if len(data) > _SEARCHED_BYTES:
            yield f"{name}: only its first {_SEARCHED_BYTES // limits.MB} MB were searched"


def read_file(folder: Folder, path: str) -> str:
    """Enough of a file to fill a tool result."""
    return folder.get(path, 4 * limits.TOOL_OUTPUT_CHARS + 4).decode(errors="replace")


def write_file(folder: Folder, path: str, content: str) -> str:
    """Folders are made as needed."""
    data = content.encode()
    folder.write(path, data)
    return f"wrote {len(data)} bytes"
