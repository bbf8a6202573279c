"""The HTTP API and the dashboard, on any host that is a `Backend`."""
