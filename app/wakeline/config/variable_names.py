"""The names under which a variable of ours can be set: our own, and those that AbstractCode and abstract read."""

OUR_PREFIX = "WAKELINE_"
OLD_PREFIXES = ("ABSTRACTCODE_", "ABSTRACT_")

# Under an old prefix these name another tool's files, which we never write to. The user is told that they are ignored.
FILE_VARIABLES = ("STATE_FILE", "FLOW_STATE_FILE", "CHATGPT_STORE")
_OURS_ONLY = ("HOME", *FILE_VARIABLES)

# These old names are more than a prefix away from ours. They are tried last, in this order.
IRREGULAR_NAMES = {
    "CODE_FULL_ACCESS": ("ABSTRACTRUNTIME_CODE_FULL_ACCESS",),
    "FLOWS_DIR": ("ABSTRACTFLOW_FLOWS_DIR",),
    "GATEWAY_ALLOWED_ORIGINS": ("ABSTRACTGATEWAY_ALLOWED_ORIGINS",),
    "GATEWAY_TOKEN": ("ABSTRACTGATEWAY_AUTH_TOKEN", "ABSTRACTFLOW_GATEWAY_AUTH_TOKEN", "ABSTRACTGATEWAY_AUTH_TOKENS"),
    "GATEWAY_URL": ("ABSTRACTFLOW_GATEWAY_URL", "ABSTRACTGATEWAY_URL"),
    "MAX_ATTACHMENT_BYTES": ("ABSTRACTGATEWAY_MAX_ATTACHMENT_BYTES",),
    "WORKSPACE_MOUNTS": ("ABSTRACTGATEWAY_WORKSPACE_MOUNTS",),
}
# These say where AbstractCode's tools keep their bundles. They have no name of ours, since we only read that folder.
OLD_BUNDLE_FOLDER_VARIABLES = ("ABSTRACTFRAMEWORK_WORKFLOWS_DIR", "ABSTRACTFLOW_PUBLISH_DIR", "ABSTRACTFLOW_FLOWS_DIR")


def full_names(name: str) -> tuple[str, ...]:
    """Return every name that sets a variable such as BASE_URL. An earlier one wins over a later one."""
    if name in _OURS_ONLY:
        return (OUR_PREFIX + name,)
    prefixed = [prefix + name for prefix in (OUR_PREFIX, *OLD_PREFIXES)]
    return (*prefixed, *IRREGULAR_NAMES.get(name, ()))


def is_ours(full_name: str) -> bool:
    """Tell whether a variable belongs to wakeline or to one of the old tools, even if wakeline does not read it."""
    return full_name.startswith(("WAKELINE", "ABSTRACT"))
