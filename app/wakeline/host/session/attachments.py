"""What goes with a message: the files and folders that it mentions, and pasted images."""

import asyncio
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from wakeline.config import environment
from wakeline.core import events as e
from wakeline.core.errors import UsageError
from wakeline.core.masked_text import decode_and_mask
from wakeline.core.text import count, is_binary, size, well_formed
from wakeline.core.values import PIPED, Attachment, Image
from wakeline.engine.calls import file_gate
from wakeline.engine.calls.rule_checks import rule_against_reading
from wakeline.engine.runtime import Runtime
from wakeline.host.session.mentions import dropped_files, find_mentions, split_range
from wakeline.policy.approval import Allowed
from wakeline.tools.builtin.list_files import LIST_FILES
from wakeline.tools.builtin.read_file import LARGEST_IMAGE_BYTES, READ_FILE, image_type
from wakeline.tools.files.walker import walk

_MOST_FILES = 50
_MOST_LISTED = 1000  # entries of a folder
_MOST_MENTIONS_READ = 2000
_MOST_WARNINGS = 5
_DEFAULT_LARGEST_BYTES = 25 * 1024**2
_MOST_DIGITS = 15


def largest_bytes() -> int:
    """Return the size of the largest file that can be attached."""
    name = environment.name_in_use("MAX_ATTACHMENT_BYTES")
    text = environment.variable("MAX_ATTACHMENT_BYTES") or str(_DEFAULT_LARGEST_BYTES)
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"{name} must be a number of bytes, not {text!r}.")
    return int(text)


def check_image_size(name: str, byte_count: int) -> None:
    if byte_count > LARGEST_IMAGE_BYTES:
        raise UsageError(f"{name} is {size(byte_count)}, over the limit of 3.75 MB that providers take for an image.")


@dataclass
class Gathered:
    """All that goes with one message."""

    paths: list[str] = field(default_factory=list)  # as they were mentioned
    images: list[Image] = field(default_factory=list)
    files: list[Attachment] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)  # Where the images and files were read from.
    warnings: list[str] = field(default_factory=list)
    is_only_mentions: bool = False  # Whether the message says nothing else.

    def add(self, item: Attachment | Image) -> None:
        if isinstance(item, Image):
            self.images.append(item)
        else:
            self.files.append(item)


class Attachments:
    def __init__(self, runtime: Runtime) -> None:
        self.held: list[str] = []  # The mentions that go with the next message.
        self._runtime = runtime
        self._pasted: list[Image] = []
        self._piped = Gathered()

    async def paste_image(self, data: bytes, media_type: str) -> str:
        """Keep an image, and return its label. A message that holds the label carries the image."""
        check_image_size(self._next_label(), len(data))
        blob = await asyncio.to_thread(self._runtime.journal.blobs.put, data)
        self._pasted.append(Image(blob, media_type, self._next_label()))
        return self._pasted[-1].name

    def _next_label(self) -> str:
        return f"[Image {len(self._pasted) + 1}]"

    def pipe(self, data: bytes) -> None:
        """Keep piped input for the next message. Nothing in it is taken for a mention."""
        journal = self._runtime.journal
        if media_type := image_type(data):
            self._piped = Gathered(images=[self._image(data, media_type, PIPED)])
        elif is_binary(data):
            raise UsageError("Standard input is neither UTF-8 text nor an image. Nothing was sent.")
        else:
            text = decode_and_mask(data, journal.secrets)
            self._piped = Gathered(files=[Attachment(PIPED, journal.blobs.put(text.encode()))])

    def _image(self, data: bytes, media_type: str, name: str) -> Image:
        check_image_size(name, len(data))
        return Image(self._runtime.journal.blobs.put(data), media_type, name)

    async def for_message(self, text: str, attached: Sequence[Image | Attachment] = ()) -> Gathered:
        """Gather what goes with a message, and put each file to the gate. Raise UsageError if one is refused."""
        gathered = await asyncio.to_thread(self.gather, text, attached)
        if not gathered.is_only_mentions:  # Those are held, and read again when they are sent.
            for path in gathered.sources:
                await self._put_to_gate(path)
        return gathered

    async def _put_to_gate(self, path: Path) -> None:
        name = self._runtime.workspace.name(path)
        tool = LIST_FILES if path.is_dir() else READ_FILE
        decision = await file_gate.decide(self._runtime, tool, name, Allowed("user", "attached it"))
        if not decision.allowed:
            self.held = [mention for mention in self.held if self._locate(mention) != path]
            raise UsageError(f"Reading {name} is {decision.detail}\nNothing was sent.")

    def _locate(self, mention: str) -> Path:
        path, _, _ = split_range(mention)
        return self._runtime.workspace.locate(path)

    def gather(self, text: str, attached: Sequence[Image | Attachment] = ()) -> Gathered:
        """Read from the disk what goes with a message. Raise UsageError rather than send it without some of that."""
        gathered = Gathered(paths=dropped_files(text), images=[image for image in self._pasted if image.name in text])
        other_text = "" if gathered.paths else self._take_mentions(text, gathered)
        gathered.is_only_mentions = bool(gathered.paths) and not attached and not other_text.strip(" \t\r\n,")
        mentions = list(dict.fromkeys([*self.held, *gathered.paths]))
        if len(mentions) > _MOST_FILES:
            raise UsageError(
                f"That is {len(mentions)} attachments, over the limit of {_MOST_FILES}. Mention their folder."
            )
        for mention in mentions:
            try:
                self._read(mention, gathered)
            except (OSError, UsageError) as error:
                why = f"{mention} cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
                if mention in gathered.paths:
                    raise UsageError(f"{why} Nothing was sent.") from None
                gathered.warnings.append(f"{why} It is no longer attached.")
                self.held.remove(mention)
        gathered.files += self._piped.files
        gathered.images += self._piped.images
        for item in attached:
            gathered.add(item)
        return gathered

    def _take_mentions(self, text: str, gathered: Gathered) -> str:
        """Add the paths that the text mentions to `gathered`, and return the text without those mentions."""
        between = []
        position = 0
        for mention in islice(find_mentions(text), _MOST_MENTIONS_READ):
            if path := next(filter(self._exists, mention.spellings), None):
                gathered.paths.append(path)
                between.append(text[position : mention.start])
                position = mention.end
            elif mention.certain and len(gathered.warnings) < _MOST_WARNINGS:
                gathered.warnings.append(f"@{mention.spellings[-1]} is not attached: there is no such file.")
        return "".join(between) + text[position:]

    def sent(self, gathered: Gathered) -> None:
        """Forget what went with one message only, and show the warnings."""
        self._piped = Gathered()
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

    def _read(self, mention: str, gathered: Gathered) -> None:
        workspace = self._runtime.workspace
        written, first, last = (mention, 0, 0) if self._is_whole_path(mention) else split_range(mention)
        path = workspace.locate(written)
        name = workspace.name(path)
        if workspace.is_blocked(path):
            raise UsageError(f"{name} is on your /blacklist.")
        if block := rule_against_reading(self._runtime.setup.rules, workspace, written):
            raise UsageError(f"Reading {name} is {block}")
        if workspace.may_hold_secrets(path):  # The text may be someone else's, pasted or piped in.
            gathered.warnings.append(f"{name} is not attached, as it may hold secrets. The agent can ask to read it.")
            return
        item = self._folder(path, name) if path.is_dir() else self._file(path, name, first, last)
        if item in gathered.files or item in gathered.images:
            return
        # A kept file is sent again only once it has changed, or has been compacted away.
        if mention in gathered.paths or not self._model_has(item):
            gathered.add(item)
            gathered.sources.append(path)

    def _folder(self, folder: Path, name: str) -> Attachment:
        entries = list(islice(walk(folder, self._runtime.workspace), _MOST_LISTED + 1))
        lines = sorted(f"{entry.relative}/" if entry.is_folder else entry.relative for entry in entries[:_MOST_LISTED])
        if len(entries) > _MOST_LISTED:
            lines.append("… and more")
        listing = well_formed("\n".join(lines) or "(empty)")
        return Attachment(f"{name}/", self._runtime.journal.blobs.put(listing.encode()), 0)

    def _file(self, path: Path, name: str, first: int, last: int) -> Attachment | Image:
        byte_count = path.stat().st_size
        if byte_count > largest_bytes():
            limit = f"{largest_bytes():,} bytes (WAKELINE_MAX_ATTACHMENT_BYTES)"
            raise UsageError(f"{name} is {size(byte_count)}, over the limit of {limit} for an attachment.")
        if not path.is_file():
            raise UsageError(f"{name} is not a regular file.")
        data = path.read_bytes()
        if media_type := image_type(data):
            return self._image(data, media_type, name)
        if is_binary(data) or data.startswith(b"%PDF-"):
            raise UsageError(f"{name} is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image.")
        text = decode_and_mask(data, self._runtime.journal.secrets)
        seen = name, hashlib.sha256(data).hexdigest()
        if first:
            lines = text.removesuffix("\n").split("\n")
            if first > last:
                raise UsageError(f"The lines {first}-{last} of {name} are the wrong way round.")
            if first > len(lines):
                raise UsageError(f"{name} has {count(len(lines), 'line')}, so there are no lines {first}-{last}.")
            text = "\n".join(lines[first - 1 : last])
            name = f"{name}:{first}-{min(last, len(lines))}"
        return Attachment(name, self._runtime.journal.blobs.put(text.encode()), first or 1, seen)

    def _model_has(self, item: Attachment | Image) -> bool:
        """Tell whether the latest attachment of that name in the model's context is the same as this one."""
        for record in reversed(self._runtime.state.history):
            if isinstance(record.event, e.MessageSent | e.MessageDelivered):
                earlier_items: tuple[Attachment | Image, ...] = (*record.event.files, *record.event.images)
                for earlier in earlier_items:
                    if earlier.name == item.name:
                        return earlier == item
        return False
