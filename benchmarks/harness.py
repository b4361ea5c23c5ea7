"""What the speed benchmarks share: a server that costs little, and measuring a whole process."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

STEELYARD = str(Path(sys.executable).with_name("steelyard"))
TOOLS = Path(os.environ.get("STEELYARD_TOOLS") or Path.home() / ".cache/steelyard-tools")

_GO_BETWEEN = """
import os, sys, time
figures, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
wall = time.perf_counter() - started
with open(figures, "w") as file:
    print(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), file=file)
"""
"""A small process that starts the command, so that the command's peak memory is not that of the benchmark."""
_TOOL_TURNS = 5


class Cost(NamedTuple):
    """What one process took, and its stdout."""

    cpu: float
    wall: float
    peak_mb: float
    output: str


def measure(command, cwd, env=None, codes=(0,)):
    """User plus system time of a process and its children, and its peak memory, with no inherited variable."""
    env = {"HOME": str(cwd), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", **(env or {})}
    with tempfile.NamedTemporaryFile("r") as figures:
        words = [sys.executable, "-S", "-c", _GO_BETWEEN, figures.name, *map(str, command)]
        done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        cpu, wall, peak_mb, code = map(float, figures.read().split())
    assert code in codes, f"{command} exited {code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    return Cost(cpu, wall, peak_mb, done.stdout)


def write_cases(path, count, padding=0, columns=lambda n: {}):
    """Cases that the server answers rightly: it repeats the last word of the prompt. `columns` adds to each row."""
    with open(path, "w") as file:
        for n in range(count):
            prompt = f"{'word ' * (padding // 5)}Reply with the number {n}"
            print(json.dumps({"id": f"c{n}", "prompt": prompt, "equals": str(n)} | columns(n)), file=file)
    return path


def _answer(request):
    """The message and its finish reason. With tools on offer, it makes one call in each of the first turns."""
    messages = request["messages"]
    if request.get("tools") and len(messages) < 2 * _TOOL_TURNS:
        function = {"name": request["tools"][0]["function"]["name"], "arguments": "{}"}
        call = {"index": 0, "id": f"t{len(messages)}", "type": "function", "function": function}
        return {"tool_calls": [call]}, "tool_calls"
    prompt = next(message["content"] for message in reversed(messages) if message["role"] == "user")
    if not isinstance(prompt, str):
        prompt = prompt[-1]["text"]
    return {"content": _reply(request["model"], prompt[-40:].split()[-1])}, "stop"


def _reply(model, last_word):
    """The model `misses-30` gets 30% of the cases wrong, and `pads-1000` writes 1,000 words before its answer."""
    habit, _, amount = model.partition("-")
    if habit == "misses" and random.Random(f"{model} {last_word}").randrange(100) < int(amount):
        return f"not {last_word}"
    if habit == "pads":
        return f"{'word ' * int(amount)}\n{last_word}"
    return last_word


def _respond(request, filler):
    """The whole HTTP response."""
    message, finish_reason = _answer(request)
    envelope = {"id": "r", "object": "chat.completion", "created": 1, "model": request["model"]}
    inputs = sum(len(str(sent.get("content"))) for sent in request["messages"]) // 4 + 1
    outputs = 1 + filler
    usage = {"prompt_tokens": inputs, "completion_tokens": outputs, "total_tokens": inputs + outputs}
    if not request.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
        body = json.dumps(envelope | {"choices": [choice], "usage": usage}).encode()
        return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)

    def delta(fields, reason=None):
        return _event(json.dumps(envelope | {"choices": [{"index": 0, "delta": fields, "finish_reason": reason}]}))

    parts = [
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
        delta({"role": "assistant"}),
        delta({"reasoning_content": "thought "}) * filler,
        delta(message),
        delta({}, finish_reason),
        _event(json.dumps(envelope | {"choices": [], "usage": usage})),
        _event("[DONE]"),
        b"0\r\n\r\n",
    ]
    return b"".join(parts)


def _event(data):
    """One server-sent event, as an HTTP chunk."""
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%b\r\n" % (len(event), event)


def _serve(listener, delay, filler):
    async def connection(reader, writer):
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError), contextlib.closing(writer):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                due = time.monotonic() + delay
                if head.startswith(b"get "):
                    writer.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")
                    continue
                body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                response = _respond(json.loads(body), filler)
                if delay:
                    await asyncio.sleep(due - time.monotonic())
                writer.write(response)

    async def main():
        await (await asyncio.start_server(connection, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(main())


@contextlib.contextmanager
def server(delay=0.0, filler=0):
    """A chat server on loopback, in a process of its own. `filler` adds that many pieces of reasoning to a stream."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, delay, filler), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            process.kill()
            process.join()


def row(*cells):
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    """Start a Markdown table."""
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))
