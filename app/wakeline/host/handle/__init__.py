"""All that a front end holds: a handle on each of its sessions, and views of the workspace and of what is stored."""
