"""The formats that a session can be exported in."""

from typing import Literal

ExportFormat = Literal["html", "bundle", "markdown", "json"]

FORMATS_BY_NAME: dict[str, ExportFormat] = {
    "markdown": "markdown",
    "md": "markdown",
    "json": "json",
    "html": "html",
    "bundle": "bundle",
}
SUFFIXES: dict[ExportFormat, str] = {"html": ".html", "bundle": ".bundle", "markdown": ".md", "json": ".json"}
