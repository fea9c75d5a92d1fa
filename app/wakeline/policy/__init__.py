"""What may run: rules, budgets, approval modes and grants."""
