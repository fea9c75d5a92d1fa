"""An HTML page as Markdown."""

from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_NOT_CONTENT = ["script", "style", "noscript", "template", "svg", "iframe", "nav", "footer", "button", "select", "head"]


def to_markdown(html: bytes, encoding: str | None, address: str, *, links: bool) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=encoding)
    title = page.title.get_text().strip() if page.title else ""
    for element in page([*_NOT_CONTENT, "title"]):
        element.decompose()
    main = page.find("main") or page
    for link in main.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(address, str(link["href"]))
    for image in main("img"):
        image.replace_with(str(image.get("alt", "")))
    converter = MarkdownConverter(
        heading_style="ATX", strip=[] if links else ["a"], escape_underscores=False, escape_asterisks=False
    )
    try:
        text = converter.convert_soup(main).strip()
    except RecursionError:
        text = main.get_text("\n", strip=True)
    return text if not title or text.startswith("# ") else f"# {title}\n\n{text}"
