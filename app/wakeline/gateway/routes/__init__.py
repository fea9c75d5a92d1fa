"""Each module has the routes of one subject, as `ROUTES`. endpoint.py makes them."""
