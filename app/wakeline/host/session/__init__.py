"""One open session, by job. Front ends never see it: they hold a handle."""
