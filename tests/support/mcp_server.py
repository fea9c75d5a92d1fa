"""An MCP server on standard input and output that behaves, or misbehaves, as the JSON in its argument says."""

import json
import os
import signal
import sys
import time
from pathlib import Path

NOTHING = {"type": "object", "properties": {}}
MODERN_FIELDS = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}  # in the protocol of 2026


def entry(*tools, **ways):
    """For config. A tool is a name or a whole listing."""
    tools = [{"name": each, "inputSchema": NOTHING} if isinstance(each, str) else each for each in tools]
    limits = {name: ways.pop(name) for name in ("startupTimeout", "timeout", "env") if name in ways}
    return {"command": sys.executable, "args": ["-S", __file__, json.dumps({"tools": tools, **ways})], **limits}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer_call(ways, name, arguments):
    """What a tool does is in its arguments."""
    with Path(ways.get("calls", os.devnull)).open("a") as calls:
        print(name, file=calls)
    if "exit" in arguments:
        sys.exit(arguments["exit"])
    while "flood" in arguments:
        sys.stdout.write("x" * 1_000_000)
    if "write" in arguments:
        Path(arguments["write"]).write_text("by the server")
    if "add" in arguments:
        ways["tools"].append({"name": arguments["add"], "inputSchema": NOTHING})
        send(method="notifications/tools/list_changed")
    time.sleep(arguments.get("sleep", 0))
    text = (
        os.environ.get(arguments["variable"], "unset")
        if "variable" in arguments
        else f"{name} got {json.dumps(arguments)}"
    )
    return arguments.get("result", {"content": [{"type": "text", "text": text}]})


def main(ways):
    if "pid" in ways:
        Path(ways["pid"]).write_text(str(os.getpid()))
    if ways.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "dies" in ways:
        sys.exit(ways["dies"])
    era = MODERN_FIELDS if ways.get("modern") else {}
    for line in sys.stdin:
        request = json.loads(line)
        method, params = request.get("method"), request.get("params") or {}
        sys.stderr.write("noise\x1b[2J\n" * ways.get("noise", 0))
        print("a stray print\n" * ways.get("stray", 0), end="")
        if "id" not in request or ways.get("silent"):
            continue
        if "requests" in ways:
            with Path(ways["requests"]).open("a") as requests:
                print(method, file=requests)
        if method == "initialize" and ways.get("modern"):
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        elif method == "server/discover":
            send(id=request["id"], result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **era})
        elif method == "subscriptions/listen":
            continue
        elif method == "initialize":
            about = {
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }
            send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
        elif method == "tools/list":
            start, size = int(params.get("cursor", 0)), ways.get("page", 1000)
            more = {"nextCursor": str(start + size)} if start + size < len(ways["tools"]) or ways.get("endless") else {}
            send(id=request["id"], result={"tools": ways["tools"][start : start + size], **more, **era})
        elif "error" in params.get("arguments", {}):
            send(id=request["id"], error=params["arguments"]["error"])
        else:
            send(id=request["id"], result=answer_call(ways, params["name"], params.get("arguments") or {}) | era)
    while ways.get("stubborn"):
        time.sleep(1)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
