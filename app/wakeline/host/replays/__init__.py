"""Trying a recorded request again, on the same model or another."""
