"""The command line: one module a subcommand. Heavy libraries are imported when one runs."""
