"""The first release's `controller`. See compat/README.md."""
