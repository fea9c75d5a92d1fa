"""What a right click offers for each kind of item in the chat."""

from typing import NamedTuple

from textual.message import Message

from wakeline.core.locations import Location, find_locations
from wakeline.host.display.items import Call, Item, Notice, Receipt, Reply, text_to_copy
from wakeline.host.display.items import Message as UsersMessage
from wakeline.tui.input.clipboard import Copy
from wakeline.tui.link.messages import DraftReturned
from wakeline.tui.widgets.base import Invoked
from wakeline.tui.widgets.text_view import LinkFollowed


class Offer(NamedTuple):
    label: str
    message: Message  # Posting this carries it out.


def offers_for(item: Item) -> list[Offer]:
    offers = _offers_of_its_kind(item)
    if locations := locations_in(item):
        label = f"Go to {locations[0]}" if len(locations) == 1 else "Go to a place in it…"
        offers.append(Offer(label, LinkFollowed(locations)))
    if item.seq:
        label = "Inspect the model call" if isinstance(item, Reply) else "Inspect the event"
        offers.append(Offer(label, Invoked(f"inspect({item.seq})")))
    return offers


def _offers_of_its_kind(item: Item) -> list[Offer]:
    match item:
        case UsersMessage():
            return [
                Offer("Copy", Copy(item.text)),
                Offer("Put it in the prompt", DraftReturned(item.text)),
                Offer("Rewind to here…", Invoked(f"/rewind --to {item.seq}")),
            ]
        case Reply():
            return _offers_for_reply(item)
        case Call():
            return _offers_for_call(item)
        case Receipt():
            review = [Offer("Review the changes", Invoked(f"/diff #{item.turn}"))] if item.changed else []
            rewind = Offer("Rewind this turn…", Invoked(f"/rewind --to {item.turn}"))
            return [*review, rewind, Offer("Copy", Copy(item.text))]
        case Notice():
            return [
                *(Offer(label, Invoked(command)) for label, command in item.buttons),
                Offer("Copy", Copy(item.text)),
            ]


def _offers_for_reply(reply: Reply) -> list[Offer]:
    texts = {"Copy": reply.text, "Copy the reasoning": reply.reasoning}
    return [Offer(label, Copy(text)) for label, text in texts.items() if text.strip()]


def _offers_for_call(call: Call) -> list[Offer]:
    source = call.arguments.get(call.main_argument)
    texts = {
        f"Copy the {call.main_argument}": source if isinstance(source, str) else "",
        "Copy the diff" if call.diff else "Copy the output": text_to_copy(call),
    }
    offers = [Offer(label, Copy(text)) for label, text in texts.items() if text]
    if call.button:
        offers.append(Offer(call.button.label, Invoked(call.button.command)))
    return offers


def locations_in(item: Item) -> list[Location]:
    """Return the places that an item names, or for an edit those that it changed."""
    if isinstance(item, Call) and item.diff:
        from wakeline.core.diffs import changed_places  # The first frame compares no texts.

        return changed_places(item.diff)
    return list(dict.fromkeys(mention.location for mention in find_locations(text_to_copy(item))))
