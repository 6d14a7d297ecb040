"""One module for each group of commands in `--help`. Heavy imports stay inside a command, so that `--help` is quick."""
