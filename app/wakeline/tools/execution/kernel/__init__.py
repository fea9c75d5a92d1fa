"""Scripts that the project's own Python runs, so they need only the standard library of 3.8 or later."""
