"""What a flow is: its graph, and the program that it makes with its subflows."""
