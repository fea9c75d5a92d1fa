"""The built-in tools. A tool prepares an action; only the gate runs one."""
