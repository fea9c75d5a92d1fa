"""The HTTP front end: AbstractGateway's protocol, and the web app."""
