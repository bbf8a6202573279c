"""The host that needs no broker."""
