"""The work of the commands. A module here is imported only when its command runs, so its imports may be slow."""
