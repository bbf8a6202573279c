"""The `alsobuy` command: one module for each subcommand."""
