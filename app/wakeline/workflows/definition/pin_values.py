"""The names of `core.json_values` that some front ends still import from here."""

from wakeline.core.json_values import JsonValueError as NodeError
from wakeline.core.json_values import as_json, as_list, as_names, as_object, as_text, brief, dumps, lookup

__all__ = ["NodeError", "as_json", "as_list", "as_names", "as_object", "as_text", "brief", "dumps", "lookup"]
