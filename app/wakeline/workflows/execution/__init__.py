"""Running a flow as a session's turn: getting what the interpreter needs, and recording it."""
