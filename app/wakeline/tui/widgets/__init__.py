"""General widgets, from which the panes, panels and screens are built."""
