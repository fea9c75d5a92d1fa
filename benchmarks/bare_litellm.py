"""The least that a program on litellm can do: the floor that speed.py compares wakeline with.

python bare_litellm.py FIRST_REQUEST.json URL [--record] PROMPT

It sends wakeline's own first request, reads each file that is asked for, and goes on. --record also appends what is
new in each request to a file, with no fsync.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

os.environ |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

import httpx
import litellm


async def main(first, url, record):
    messages, recorded = first["messages"], 0

    async def on_request(request):
        nonlocal recorded
        record.write(request.content[recorded:])
        record.flush()
        recorded = len(request.content)

    if record:
        litellm.aclient_session = httpx.AsyncClient(event_hooks={"request": [on_request]})
    options = {"api_base": url, "api_key": "none", "stream": True, "stream_options": {"include_usage": True}}
    while True:
        text = call_id = arguments = ""
        async for chunk in await litellm.acompletion("openai/scripted", messages, tools=first["tools"], **options):
            for choice in chunk.choices:
                text += choice.delta.content or ""
                for call in choice.delta.tool_calls or ():
                    call_id, arguments = call_id or call.id, arguments + (call.function.arguments or "")
        if not call_id:
            print(text)
            return
        lines = Path(json.loads(arguments)["file_path"]).read_text().splitlines()
        call = {"id": call_id, "type": "function", "function": {"name": "read_file", "arguments": arguments}}
        result = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": result})


with Path("requests.log").open("ab") as log:
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text()), sys.argv[2], "--record" in sys.argv and log))
