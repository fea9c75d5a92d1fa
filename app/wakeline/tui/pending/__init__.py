"""The panels for whatever waits on the user: an approval, a plan, a question or an offer."""
