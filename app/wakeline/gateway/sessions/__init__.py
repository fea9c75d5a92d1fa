"""The sessions that the gateway serves: following them, showing their turns as runs, and acting on them."""
