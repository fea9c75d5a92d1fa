"""What nodes do outside a flow that no tool does for them. A node asks for it with a `Work`."""
