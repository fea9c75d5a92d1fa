"""Reading requests and writing responses, the same way on every route."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response

from wakeline.config.session_settings import SWITCH_WORDS
from wakeline.core.errors import UsageError
from wakeline.core.json_values import JsonValueError, as_json
from wakeline.core.text import to_json
from wakeline.core.values import Json

T = TypeVar("T")

PREFIX = "/api/gateway"
MOST_FORM_FIELDS = 20
LARGEST_NUMBER = 10**12

_MOST_DIGITS = len(str(LARGEST_NUMBER))
_TYPES_IN_WORDS: dict[type, str] = {str: "text", dict: "an object", list: "a list", bool: "true or false"}


class RefusalError(Exception):
    def __init__(self, status: int, detail: str, **headers: str) -> None:
        """An underscore in the name of a header stands for a hyphen."""
        super().__init__(detail)
        self.status = status
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    @property
    def response(self) -> Response:
        return json_response({"detail": str(self)}, self.status, self.headers)


def json_response(data: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(data), status_code=status, headers=headers, media_type="application/json")


async def body_of(request: Request) -> Json:
    body = await request.body() or b"{}"
    try:
        data = as_json(json.loads(body.decode("utf-8-sig")))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request's body is not valid JSON: {error}.") from None
    except JsonValueError as error:
        raise UsageError(str(error)) from None
    if not isinstance(data, dict):
        raise UsageError("The request's body must be a JSON object.")
    return data


def field(fields: Mapping[str, Any], name: str, kind: type[T], *, default: T | None = None) -> T:
    """Return a field of a body, a query or a form. One with no default is required, and null counts as absent."""
    value = fields.get(name)
    if value is None and default is not None:
        return default
    is_required_but_empty = default is None and value == ""
    if not isinstance(value, kind) or is_required_but_empty:
        raise UsageError(f"{name} must be {_TYPES_IN_WORDS.get(kind, 'a number')}.")
    return value


def query_number(request: Request, name: str, default: int, *, most: int = LARGEST_NUMBER) -> int:
    text = request.query_params.get(name) or str(default)
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise UsageError(f"{name} must be a whole number, 0 or more.")
    return min(int(text), most)


def flag(fields: Mapping[str, Any], name: str, *, default: bool = False) -> bool:
    """Return a true-or-false field of a query or a form. A word that means neither gives the default."""
    return SWITCH_WORDS.get(str(fields.get(name, default)).lower(), default)


def uploaded_file(form: FormData) -> UploadFile:
    file = form.get("file")
    if not isinstance(file, UploadFile):
        raise UsageError("The form needs a file.")
    return file
