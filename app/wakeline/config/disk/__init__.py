"""Writing and locking files safely, and comparing their paths and times."""
