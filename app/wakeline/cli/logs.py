"""wakeline logs"""

from argparse import Namespace

from wakeline.cli.launching import workspace_of
from wakeline.cli.printing import say, say_json, warn
from wakeline.cli.sessions import read_records
from wakeline.core import events as e
from wakeline.core.codec import encode, plain, type_name
from wakeline.core.text import one_line, to_json
from wakeline.host.chat import describe_call
from wakeline.host.reports import local_time, model_calls, usage_line
from wakeline.ledger.store import Store


def run(args: Namespace) -> int:
    store = Store.at(args.state_file)
    records = read_records(store, store.find(args.session, workspace_of(args)).id)
    warn(*store.notices)
    if args.verb == "runtime":
        for record in records:
            head = f"{record.seq:>4}  {local_time(record.time, '%H:%M:%S')}  {type_name(record.event):<20}"
            say(to_json(encode(record)) if args.json else f"{head}{one_line(_gist(record.event), 160)}")
        return 0
    for number, call in enumerate(model_calls(records, store.blobs), 1):
        if args.json:
            say(to_json(call))
        else:
            say(f"── Call {number} (event {call['seq']}), {local_time(call['time'], '%H:%M:%S')}, {call['url']}")
            say_json({"request": call["request"], "response": call["response"]})
    return 0


def _gist(event: e.Event) -> str:
    match event:
        case e.ModelRequested():
            return f"{event.model} at {event.url}"
        case e.ModelReplied():
            calls = "; ".join(describe_call(call.name, call.arguments) for call in event.calls)
            return f"({usage_line(event.usage)}) {calls or event.text}"
        case e.ModelPrepared(profile=profile):
            style = "native" if profile.native_tools else "prompted"
            return f"window {profile.window:,}, {len(event.tools)} {style} tools"
        case e.CallDecided():
            return f"{'allowed' if event.allowed else 'refused'} by {event.by}: {event.detail}"
        case e.CallStarted() | e.ApprovalRequested():
            return event.summary
        case e.CallFinished():
            return f"{event.outcome}: {event.output}"
    return " ".join(value if isinstance(value, str) else to_json(value) for value in plain(event).values() if value)
