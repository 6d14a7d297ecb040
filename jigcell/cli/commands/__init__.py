"""One module a command. Heavy imports stay inside the command, so that `--help` is quick."""
