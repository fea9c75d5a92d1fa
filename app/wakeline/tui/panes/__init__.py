"""The four panes, and the area in which they are laid out."""
