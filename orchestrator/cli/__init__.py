"""The `quidpro` command. Each subcommand imports what it needs late, so that `--help` answers at once."""
