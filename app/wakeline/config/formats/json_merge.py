"""Merging JSON objects."""

from wakeline.core.values import Json


def deep_merge(base: Json, override: Json) -> Json:
    """Return `base` with the values of `override` in place of its own. Objects that both have are merged in turn."""
    result = dict(base)
    for name, value in override.items():
        if isinstance(value, dict) and isinstance(base.get(name), dict):
            result[name] = deep_merge(base[name], value)
        else:
            result[name] = value
    return result
