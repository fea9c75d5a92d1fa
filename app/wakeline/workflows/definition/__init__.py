"""What a flow is: its graph, its subflows and the values on its pins."""
