"""What goes with a message: the files and folders that it mentions, and pasted images."""

import asyncio
import hashlib
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from wakeline.config import environment
from wakeline.core import events as e
from wakeline.core.cancellation import in_thread
from wakeline.core.errors import UsageError
from wakeline.core.masked_text import decode_and_mask
from wakeline.core.text import count, is_binary, size, well_formed
from wakeline.core.values import PIPED, Attachment, Image
from wakeline.engine.calls import file_gate
from wakeline.engine.calls.rule_checks import rule_against_reading
from wakeline.engine.runtime import Runtime
from wakeline.host.session.attached_media import AttachedMedia
from wakeline.host.session.mentions import dropped_files, find_mentions, path_in, split_range, split_symbol
from wakeline.host.session.mentions import mention as mention_of
from wakeline.host.session.symbol_mentions import Symbols
from wakeline.policy.approval import Allowed
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.builtin.read_file import READ_FILE
from wakeline.tools.files.walker import walk

_MOST_FILES = 50
_MOST_LISTED = 1000  # entries of a folder
_MOST_MENTIONS_READ = 2000
_MOST_WARNINGS = 5
_MOST_NAMESAKES = 3  # With more definitions of a name than this, the user must choose.
_DEFAULT_LARGEST_BYTES = 25 * 1024**2
_MOST_DIGITS = 15


def largest_bytes() -> int:
    """Return the size of the largest file that can be attached."""
    name = environment.name_in_use("MAX_ATTACHMENT_BYTES")
    text = environment.variable("MAX_ATTACHMENT_BYTES") or str(_DEFAULT_LARGEST_BYTES)
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"{name} must be a number of bytes, not {text!r}.")
    return int(text)


def _why_not_attached(definitions: list[str]) -> str:
    if not definitions:
        return "there is no such file."
    return f"it has {len(definitions):,} definitions. Name one, such as {mention_of(definitions[0])}."


@dataclass
class Gathered:
    """All that goes with one message."""

    paths: list[str] = field(default_factory=list)  # as they were mentioned
    labels: list[str] = field(default_factory=list)  # those of pasted images
    images: list[Image] = field(default_factory=list)
    files: list[Attachment] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)  # Where the images and files were read from.
    warnings: list[str] = field(default_factory=list)
    is_only_mentions: bool = False  # Whether the message says nothing else.

    def add(self, items: Sequence[Attachment | Image]) -> None:
        self.images += (item for item in items if isinstance(item, Image))
        self.files += (item for item in items if isinstance(item, Attachment))


class Attachments:
    def __init__(self, runtime: Runtime) -> None:
        self.held: list[str] = []  # The mentions that go with the next message.
        self._runtime = runtime
        self._pasted: dict[str, list[Attachment | Image]] = {}  # by their labels
        self._piped: list[Attachment | Image] = []
        self._piped_warnings: list[str] = []

    async def paste_image(self, data: bytes) -> str:
        """Keep an image, and return its label. A message that holds the label carries the image."""
        label = f"[Image {len(self._pasted) + 1}]"
        self._pasted[label] = []  # Another may be pasted while this one is decoded.
        self._pasted[label] = await in_thread(lambda abandoned: self._media(abandoned).items(data, label))
        if not self._pasted[label]:
            raise UsageError("What was pasted is no image that can be read.")
        return label

    async def pipe(self, data: bytes) -> None:
        """Keep piped input for the next message. Nothing in it is taken for a mention."""
        self._piped = await in_thread(lambda abandoned: self._read_piped(data, abandoned))

    def _read_piped(self, data: bytes, abandoned: threading.Event) -> list[Attachment | Image]:
        media = self._media(abandoned)
        if items := media.items(data, PIPED):
            self._piped_warnings = media.warnings
            return items
        if is_binary(data):
            raise UsageError("Standard input is neither UTF-8 text, an image nor a PDF. Nothing was sent.")
        journal = self._runtime.journal
        return [Attachment(PIPED, journal.blobs.put(decode_and_mask(data, journal.secrets).encode()))]

    def _media(self, abandoned: threading.Event) -> AttachedMedia:
        return AttachedMedia(self._runtime, abandoned)

    async def for_message(self, text: str, attached: Sequence[Image | Attachment] = ()) -> Gathered:
        """Gather what goes with a message, and put each file to the gate. Raise UsageError if one is refused."""
        gathered = await in_thread(lambda abandoned: self.gather(text, attached, self._media(abandoned)))
        if not gathered.is_only_mentions:  # Those are held, and read again when they are sent.
            for path in gathered.sources:
                await self._put_to_gate(path)
        return gathered

    async def _put_to_gate(self, path: Path) -> None:
        workspace = self._runtime.workspace
        name, is_folder = await asyncio.to_thread(lambda: (workspace.name(path), path.is_dir()))
        tool = LIST_FILES if is_folder else READ_FILE
        decision = await file_gate.decide(self._runtime, tool, name, Allowed("user", "attached it"))
        if not decision.allowed:
            self.held = [mention for mention in self.held if self._locate(mention) != path]
            raise UsageError(f"Reading {name} is {decision.detail}\nNothing was sent.")

    def _locate(self, mention: str) -> Path:
        return self._runtime.workspace.locate(path_in(mention))

    def gather(self, text: str, attached: Sequence[Image | Attachment], media: AttachedMedia) -> Gathered:
        """Read from the disk what goes with a message. Raise UsageError rather than send it without some of that."""
        gathered = Gathered(paths=dropped_files(text), labels=[label for label in self._pasted if label in text])
        for label in gathered.labels:
            gathered.add(self._pasted[label])
        other_text = "" if gathered.paths else self._take_mentions(text, gathered)
        gathered.is_only_mentions = bool(gathered.paths) and not attached and not other_text.strip(" \t\r\n,")
        mentions = list(dict.fromkeys([*self.held, *gathered.paths]))
        if len(mentions) > _MOST_FILES:
            raise UsageError(
                f"That is {len(mentions)} attachments, over the limit of {_MOST_FILES}. Mention their folder."
            )
        for mention in mentions:
            try:
                self._read(mention, gathered, media)
            except (OSError, UsageError) as error:
                why = f"{mention} cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
                if mention in gathered.paths:
                    raise UsageError(f"{why} Nothing was sent.") from None
                gathered.warnings.append(f"{why} It is no longer attached.")
                self.held.remove(mention)
        gathered.add(self._piped)
        for upload in attached:
            gathered.add(self._uploaded(upload, media))
        gathered.warnings += self._piped_warnings + media.warnings
        return gathered

    def _uploaded(self, upload: Attachment | Image, media: AttachedMedia) -> list[Attachment | Image]:
        """Return what stands for a file that a client has stored, as it was sent."""
        data = self._runtime.journal.blobs.get(upload.blob) or b""
        try:
            items = media.items(data, upload.name)
        except UsageError as error:
            raise UsageError(f"{error} Nothing was sent.") from None
        return [item if item == upload else replace(item, original=upload.blob) for item in items] or [upload]

    def _take_mentions(self, text: str, gathered: Gathered) -> str:
        """Add the paths that the text mentions to `gathered`, and return the text without those mentions."""
        mentions = list(islice(find_mentions(text), _MOST_MENTIONS_READ))
        paths = {mention: next(filter(self._exists, mention.spellings), None) for mention in mentions}
        symbols = self._symbols().defining(mention.symbol for mention in mentions if not paths[mention])
        between = []
        position = 0
        for mention, path in paths.items():
            found = [path] if path else symbols.get(mention.symbol, [])
            if 0 < len(found) <= _MOST_NAMESAKES:
                gathered.paths += found
                between.append(text[position : mention.start])
                position = mention.end
            elif (found or mention.certain) and len(gathered.warnings) < _MOST_WARNINGS:
                gathered.warnings.append(f"@{mention.spellings[-1]} is not attached: {_why_not_attached(found)}")
        return "".join(between) + text[position:]

    def _symbols(self) -> Symbols:
        return Symbols(self._runtime.workspace, self._runtime.journal.secrets, self._runtime.setup.rules)

    def sent(self, gathered: Gathered) -> None:
        """Forget what went with one message only, and show the warnings."""
        self._piped = []
        self._piped_warnings = []
        keep = self._runtime.state.settings.files_keep
        self.held = list(dict.fromkeys([*self.held, *gathered.paths])) if keep else []
        for warning in gathered.warnings:
            self._runtime.append(e.NoticeShown(warning, "warning"))

    def _exists(self, mention: str) -> bool:
        if "\0" in mention:
            return False
        return self._is_whole_path(mention) or os.path.exists(self._locate(mention))  # noqa: PTH110

    def _is_whole_path(self, mention: str) -> bool:
        """Tell whether a file has that very name, even if its end looks like a range of lines."""
        return os.path.exists(self._runtime.workspace.locate(mention))  # noqa: PTH110

    def _read(self, mention: str, gathered: Gathered, media: AttachedMedia) -> None:
        workspace = self._runtime.workspace
        written = mention if self._is_whole_path(mention) else path_in(mention)
        path = workspace.locate(written)
        name = workspace.name(path)
        if workspace.is_blocked(path):
            raise UsageError(f"{name} is on your /blacklist.")
        if block := rule_against_reading(self._runtime.setup.rules, workspace, written):
            raise UsageError(f"Reading {name} is {block}")
        if workspace.may_hold_secrets(path):  # The text may be someone else's, pasted or piped in.
            gathered.warnings.append(f"{name} is not attached, as it may hold secrets. The agent can ask to read it.")
            return
        if path.is_dir():
            parts: list[list[Attachment | Image]] = [[self._folder(path, name)]]
        else:
            parts = [self._file(path, media, first=first, last=last) for first, last in self._ranges(mention)]
        for items in parts:
            if items[0] in gathered.files or items[0] in gathered.images:
                continue
            # A kept file is sent again only once it has changed, or has been compacted away.
            if mention in gathered.paths or not all(map(self._model_has, items)):
                gathered.add(items)
                gathered.sources.append(path)

    def _ranges(self, mention: str) -> list[tuple[int, int]]:
        """Return the first and last line of each part of its file that a mention names. The whole file is 0 to 0."""
        if self._is_whole_path(mention):
            return [(0, 0)]
        _, symbol = split_symbol(mention)
        if symbol:
            return self._symbols().lines_of(mention)
        _, first, last = split_range(mention)
        return [(first, last)]

    def _folder(self, folder: Path, name: str) -> Attachment:
        entries = list(islice(walk(folder, self._runtime.workspace), _MOST_LISTED + 1))
        lines = sorted(f"{entry.relative}/" if entry.is_folder else entry.relative for entry in entries[:_MOST_LISTED])
        if len(entries) > _MOST_LISTED:
            lines.append("… and more")
        listing = well_formed("\n".join(lines) or "(empty)")
        return Attachment(f"{name}/", self._runtime.journal.blobs.put(listing.encode()), 0)

    def _file(self, path: Path, media: AttachedMedia, *, first: int, last: int) -> list[Attachment | Image]:
        """Read a file. The range is one of lines, of a PDF's pages or of a notebook's cells."""
        name = self._runtime.workspace.name(path)
        byte_count = path.stat().st_size
        if byte_count > largest_bytes():
            limit = f"{largest_bytes():,} bytes (WAKELINE_MAX_ATTACHMENT_BYTES)"
            raise UsageError(f"{name} is {size(byte_count)}, over the limit of {limit} for an attachment.")
        if not path.is_file():
            raise UsageError(f"{name} is not a regular file.")
        data = path.read_bytes()
        seen = name, hashlib.sha256(data).hexdigest()
        if items := media.items(data, name, pages=f"{first}-{last}" if first else ""):
            return [replace(item, seen=seen) if isinstance(item, Attachment) else item for item in items]
        if is_binary(data):
            raise UsageError(f"{name} is neither UTF-8 text, an image nor a PDF.")
        text = decode_and_mask(data, self._runtime.journal.secrets)
        if first:
            lines = text.removesuffix("\n").split("\n")
            if first > last:
                raise UsageError(f"The lines {first}-{last} of {name} are the wrong way round.")
            if first > len(lines):
                raise UsageError(f"{name} has {count(len(lines), 'line')}, so there are no lines {first}-{last}.")
            text = "\n".join(lines[first - 1 : last])
            name = f"{name}:{first}-{min(last, len(lines))}"
        return [Attachment(name, self._runtime.journal.blobs.put(text.encode()), first or 1, seen)]

    def _model_has(self, item: Attachment | Image) -> bool:
        """Tell whether the latest attachment of that name in the model's context is the same as this one."""
        for record in reversed(self._runtime.state.history):
            if isinstance(record.event, e.MessageSent | e.MessageDelivered):
                earlier_items: tuple[Attachment | Image, ...] = (*record.event.files, *record.event.images)
                for earlier in earlier_items:
                    if earlier.name == item.name:
                        return earlier == item
        return False
