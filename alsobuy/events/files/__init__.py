"""Files, from bytes to events: sources, then blocks of text columns, then checked columns."""
