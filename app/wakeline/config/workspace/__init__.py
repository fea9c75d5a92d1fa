"""The folders that tools may work in: their repository, and what is ignored, guarded or secret there."""
