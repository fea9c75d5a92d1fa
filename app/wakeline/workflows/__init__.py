"""VisualFlow: reading flows and bundles, and running a flow as a turn of a session."""
