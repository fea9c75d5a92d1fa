"""The arguments that models trained on other assistants send, beyond those that our tools declare."""

# Other names for arguments that several of our tools have. A tool's traits give those of its other arguments.
SHARED_ALIASES = {
    "file_path": ("path", "filename", "file", "filePath"),
    "directory_path": ("path", "directory"),
    "path": ("directory_path", "file_path"),
    "pattern": ("old_string", "old_str", "old_text", "query"),
    "timeout_s": ("timeout",),
}
