"""Reading a PDF page by page: as text, and as pictures where it has none."""

import time
from dataclasses import dataclass

from wakeline.core.errors import ToolError
from wakeline.core.text import count, well_formed
from wakeline.tools.readers.decoder_process import Decoder, DecodingError, decoder_for
from wakeline.tools.readers.request import Reading, ReadRequest, as_ranges
from wakeline.tools.readers.signatures import HEAD_BYTES
from wakeline.tools.tool import ResultImage

_TIMEOUT_S = 30
_MOST_STAMP_CHARACTERS = 80  # A scan may have this much text on it, such as a page number or the scanner's name.


@dataclass(frozen=True, slots=True)
class _Page:
    number: int
    lines: list[str]
    image_count: int = 0
    wants_picture: bool = False
    remark: str = ""  # This says why it has no text.


def read_pdf(data: bytes, request: ReadRequest) -> Reading:
    """Read the pages that were asked for, as far as there is room. A range of lines counts within those pages."""
    if request.as_image and not request.most_images:
        raise ToolError("This model cannot see images." + request.advice("Leave out <as_image> to get the text."))
    with decoder_for(request.name, request.abandoned) as decoder:
        page_count = decoder.ask("open_pdf", data).facts["page_count"]
        reader = _Reader(decoder, request, page_count)
        reader.read(request.chosen(page_count, "page"))
    if b"%%EOF" not in data[-HEAD_BYTES:]:
        reader.lines.append("[The file seems to be cut off, so pages or parts of them may be missing.]")
    return Reading("\n".join(reader.lines), tuple(reader.images), reader.is_whole)


class _Reader:
    def __init__(self, decoder: Decoder, request: ReadRequest, page_count: int) -> None:
        self.lines: list[str] = []
        self.images: list[ResultImage] = []
        self.is_whole = True
        self._decoder = decoder
        self._request = request
        self._page_count = page_count
        self._room = request.room
        self._lines_passed = 0  # These were shown or skipped. A page's marker counts as one.
        self._has_hidden_images = False

    def read(self, numbers: list[int]) -> None:
        request = self._request
        deadline = time.monotonic() + _TIMEOUT_S
        for index, number in enumerate(numbers):
            if request.end_line and self._lines_passed >= request.end_line:
                break
            if not self._decoder.is_alive or time.monotonic() > deadline:
                self._stop_before(numbers[index:])
                break
            if not self._add(self._page(number), numbers[index:]):
                break
        if not self.lines:
            line_count = count(self._lines_passed, "line")
            raise ToolError(f"Those pages of {request.name} have {line_count}. Give a start_line up to that.")
        if self._has_hidden_images and (advice := request.advice("To see a page's images, give <as_image>=true.")):
            self.lines.append(f"[{advice.strip()}]")

    def _page(self, number: int) -> _Page:
        try:
            facts = self._decoder.ask("page_text", page=number).facts
        except DecodingError as error:
            return _Page(number, [], remark=f"It {error.reason}.")
        true_text = well_formed(facts["text"])
        text = self._request.secrets.mask(true_text)
        lines = text.split("\n") if text else []
        if text != true_text:  # A picture could not be masked.
            return _Page(number, lines, remark="It holds a secret, so only its text can be shown.")
        if self._request.as_image:
            return _Page(number, [], wants_picture=True)
        if facts["is_blank"]:
            return _Page(number, lines, remark="It is blank.")
        is_unreadable = text.count("\ufffd") > len(text) // 2
        if is_unreadable or not text:
            return _Page(number, [], wants_picture=True, remark="It has no text that can be taken out.")
        if facts["image_count"] and len(text) <= _MOST_STAMP_CHARACTERS:
            return _Page(number, lines, wants_picture=True, remark="It has an image and little text.")
        return _Page(number, lines, facts["image_count"])

    def _add(self, page: _Page, numbers_left: list[int]) -> bool:
        """Add as much of a page as is wanted and fits. Return False if the reading stops there."""
        request = self._request
        marker_line = self._lines_passed + 1
        last_line = marker_line + len(page.lines)
        if last_line < request.start_line:
            self._lines_passed = last_line
            return True
        skipped = max(request.start_line - marker_line - 1, 0)
        wanted = page.lines[skipped : request.end_line - marker_line if request.end_line else None]
        lacks_room = sum(len(line) + 1 for line in wanted) > self._room or self._room <= 0
        lacks_an_image = page.wants_picture and 0 < request.most_images <= len(self.images)
        if self.lines and (lacks_room or lacks_an_image):
            self._stop_before(numbers_left)
            return False

        self._put(self._marker(page, is_continued=skipped > 0))
        self._lines_passed = marker_line + skipped
        for index, line in enumerate(wanted):
            if index and len(line) > self._room:
                self.is_whole = False
                self.lines.append(f"[Page {page.number} goes on.{request.advice(self._by_line())}]")
                return False
            self._put(line if len(line) <= request.room else f"{line[: request.room]}[The line is cut.]")
            self._lines_passed += 1
        return True

    def _put(self, line: str) -> None:
        self.lines.append(line)
        self._room -= len(line) + 1

    def _marker(self, page: _Page, *, is_continued: bool) -> str:
        """Return the line that begins a page, and take the page's picture if it wants one."""
        title = f"Page {page.number} of {self._page_count}"
        if is_continued:
            title += ", continued"
        if page.image_count:
            title += f", with {count(page.image_count, 'image')}"
            self._has_hidden_images = self._request.most_images > 0
        remarks = [page.remark] if page.remark else []
        if page.wants_picture:
            remarks.append(self._take_picture(page.number))
        return f"[{title}. {' '.join(remarks)}]" if remarks else f"[{title}]"

    def _take_picture(self, number: int) -> str:
        if not self._request.most_images:
            return "It may be a scan, and you cannot be shown images. Tell the user so."
        try:
            [picture] = self._decoder.ask("page_picture", page=number).pictures
        except DecodingError as error:
            return f"Its picture {error.reason}."
        self.images.append(ResultImage(*picture, f"page {number} of {self._request.name}"))
        return "See its picture."

    def _stop_before(self, numbers_left: list[int]) -> None:
        self.is_whole = False
        pages = as_ranges(numbers_left)
        wordings = [f'For those call <read_file> with <pages>="{pages}"{self._same_view()}.']
        if self._decoder.is_alive:  # Counting lines would mean passing the page that stopped it.
            wordings.append(self._by_line())
        noun = "pages" if len(numbers_left) > 1 else "page"
        self.lines.append(f"[Not shown: {noun} {pages}.{self._request.advice(*wordings)}]")

    def _by_line(self) -> str:
        pages = f'pages="{self._request.pages}" and ' if self._request.pages else ""
        return f"For the rest call <read_file> with {pages}start_line={self._lines_passed + 1}{self._same_view()}."

    def _same_view(self) -> str:
        return " and <as_image>=true" if self._request.as_image else ""
