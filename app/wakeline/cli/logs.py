"""wakeline logs"""

from argparse import Namespace

from wakeline.cli.launch_options import workspace_of
from wakeline.cli.output import say, say_json, warn
from wakeline.cli.sessions import read_records
from wakeline.core.codec import line_of, type_name
from wakeline.core.text import one_line, to_json
from wakeline.host.display.event_summaries import gist
from wakeline.host.display.reports import local_time, model_calls
from wakeline.ledger.store import Store


def run(args: Namespace) -> int:
    store = Store.at(args.state_file)
    records = read_records(store, store.find(args.session, workspace_of(args)).id)
    warn(*store.notices)
    if args.verb == "runtime":
        for record in records:
            head = f"{record.seq:>4}  {local_time(record.time, '%H:%M:%S')}  {type_name(record.event):<20}"
            say(line_of(record) if args.json else f"{head}{one_line(gist(record.event), 160)}")
        return 0
    for number, call in enumerate(model_calls(records, store.blobs), 1):
        if args.json:
            say(to_json(call))
        else:
            say(f"── Call {number} (event {call['seq']}), {local_time(call['time'], '%H:%M:%S')}, {call['url']}")
            say_json({"request": call["request"], "response": call["response"]})
    return 0
