"""What runs inside CodeAct's interpreter."""
