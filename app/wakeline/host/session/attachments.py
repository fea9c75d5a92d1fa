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
from wakeline.tools.builtin.read_file import LARGEST_IMAGE_BYTES, image_type
from wakeline.tools.files.walker import walk

_MOST_FILES = 50
_MOST_LISTED = 1000


def largest_bytes() -> int:
    name = environment.name_in_use("MAX_ATTACHMENT_BYTES")
    text = environment.variable("MAX_ATTACHMENT_BYTES") or str(25 * 1024**2)
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise UsageError(f"{name} must be a number of bytes, not {text!r}.")
    return int(text)


def check_image_size(name: str, byte_count: int) -> None:
    if byte_count > LARGEST_IMAGE_BYTES:
        raise UsageError(f"{name} is {size(byte_count)}, over the limit of 3.75 MB that providers take for an image.")


@dataclass
class Gathered:
    paths: list[str] = field(default_factory=list)  # as they were mentioned
    images: list[Image] = field(default_factory=list)
    files: list[Attachment] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)  # where the images and files came from
    warnings: list[str] = field(default_factory=list)
    alone: bool = False  # the message is nothing but mentions


class Attachments:
    def __init__(self, runtime: Runtime) -> None:
        self.held: list[str] = []  # mentions that go with the next message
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
        """It goes with the next message. Nothing in it is taken for a mention."""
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
        """Gather what goes with a message, and put each file to the gate. Raises UsageError if one is refused."""
        found = await asyncio.to_thread(self.gather, text, attached)
        for path in [] if found.alone else found.read:  # Mentions alone are held, and read again when they are sent.
            name, approval = self._runtime.workspace.name(path), Allowed("user", "attached it")
            decision = await file_gate.decide(
                self._runtime, "list_files" if path.is_dir() else "read_file", name, approval
            )
            if not decision.allowed:
                self.held = [each for each in self.held if self._runtime.workspace.locate(split_range(each)[0]) != path]
                raise UsageError(f"Reading {name} is {decision.detail}\nNothing was sent.")
        return found

    def gather(self, text: str, attached: Sequence[Image | Attachment] = ()) -> Gathered:
        """Reads the disk. Raises UsageError for what cannot be attached, so that nothing is sent without it."""
        found = Gathered(dropped_files(text), [image for image in self._pasted if image.name in text])
        rest: list[str] = []
        end = len(text) if found.paths else 0
        for each in islice(find_mentions(text[end:]), 2000):
            if path := next(filter(self._exists, each.spellings), None):
                found.paths.append(path)
                rest, end = [*rest, text[end : each.start]], each.end
            elif each.certain and len(found.warnings) < 5:
                found.warnings.append(f"@{each.spellings[-1]} is not attached: there is no such file.")
        found.alone = bool(found.paths) and not attached and not "".join([*rest, text[end:]]).strip(" \t\r\n,")
        wanted = list(dict.fromkeys([*self.held, *found.paths]))
        if len(wanted) > _MOST_FILES:
            raise UsageError(
                f"That is {len(wanted)} attachments, over the limit of {_MOST_FILES}. Mention their folder."
            )
        for path in wanted:
            try:
                self._read(path, found)
            except (OSError, UsageError) as error:
                why = f"{path} cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
                if path in found.paths:
                    raise UsageError(f"{why} Nothing was sent.") from None
                found.warnings.append(f"{why} It is no longer attached.")
                self.held.remove(path)
        found.files += [*self._piped.files, *(each for each in attached if isinstance(each, Attachment))]
        found.images += [*self._piped.images, *(each for each in attached if isinstance(each, Image))]
        return found

    def sent(self, gathered: Gathered) -> None:
        self._piped = Gathered()
        keep = self._runtime.state.settings.files_keep
        self.held = list(dict.fromkeys([*self.held, *gathered.paths])) if keep else []
        for warning in gathered.warnings:
            self._runtime.append(e.NoticeShown(warning, "warning"))

    def _exists(self, text: str) -> bool:
        locate = self._runtime.workspace.locate
        return "\0" not in text and any(os.path.exists(locate(each)) for each in (text, split_range(text)[0]))  # noqa: PTH110

    def _read(self, text: str, found: Gathered) -> None:
        workspace, journal = self._runtime.workspace, self._runtime.journal
        written, first, last = (text, 0, 0) if os.path.exists(workspace.locate(text)) else split_range(text)  # noqa: PTH110
        path = workspace.locate(written)
        name = workspace.name(path)
        if workspace.is_blocked(path):
            raise UsageError(f"{name} is on your /blacklist.")
        if block := rule_against_reading(self._runtime.setup.rules, workspace, written):
            raise UsageError(f"Reading {name} is {block}")
        if workspace.may_hold_secrets(path):  # The text may be someone else's, pasted or piped in.
            found.warnings.append(f"{name} is not attached, as it may hold secrets. The agent can ask to read it.")
            return
        made: Attachment | Image
        if path.is_dir():
            made = Attachment(f"{name}/", journal.blobs.put(well_formed(self._listing(path)).encode()), 0)
        else:
            made = self._file(path, name, first, last)
        if made not in (*found.files, *found.images) and (text in found.paths or not self._in_view(made)):
            found.images.append(made) if isinstance(made, Image) else found.files.append(made)
            found.read.append(path)

    def _listing(self, folder: Path) -> str:
        entries = list(islice(walk(folder, self._runtime.workspace), _MOST_LISTED + 1))
        names = sorted(each.relative + "/" * each.is_folder for each in entries[:_MOST_LISTED])
        return "\n".join(names + ["… and more"] * (len(entries) > _MOST_LISTED)) or "(empty)"

    def _file(self, path: Path, name: str, first: int, last: int) -> Attachment | Image:
        if (byte_count := path.stat().st_size) > largest_bytes():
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
            text, name = "\n".join(lines[first - 1 : last]), f"{name}:{first}-{min(last, len(lines))}"
        return Attachment(name, self._runtime.journal.blobs.put(text.encode()), first or 1, seen)

    def _in_view(self, made: Attachment | Image) -> bool:
        """A kept file is sent again only once it has changed, or has been compacted away."""
        for record in reversed(self._runtime.state.history):
            if isinstance(event := record.event, e.MessageSent | e.MessageDelivered):
                both: tuple[Attachment | Image, ...] = (*event.files, *event.images)
                if earlier := next((each for each in both if each.name == made.name), None):
                    return earlier == made
        return False
