"""The arguments that models trained on other assistants send, beyond those that our tools declare."""

# Other names for arguments that several of our tools have. A tool's traits give those of its other arguments.
SHARED_ALIASES = {
    "file_path": ("path", "filename", "file", "filePath"),
    "directory_path": ("path", "directory"),
    "path": ("directory_path", "file_path"),
    "pattern": ("old_string", "old_str", "old_text", "query"),
    "timeout_s": ("timeout",),
}

# By tool, the arguments that are accepted and have no effect.
IGNORED_ARGUMENTS = {
    "execute_command": ("capture_output", "allow_dangerous"),
    "fetch_url": ("include_binary_preview", "include_full_content"),
}
