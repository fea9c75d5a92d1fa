"""The parts of a runtime that all of a session's threads share."""
