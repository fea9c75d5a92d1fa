"""The four panes, and the bench on which they are laid out."""
