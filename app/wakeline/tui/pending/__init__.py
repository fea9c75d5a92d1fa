"""The panels for whatever waits on the user: an approval, a question or an offer."""
