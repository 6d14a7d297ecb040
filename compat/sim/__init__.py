"""The first release's `sim`. See compat/README.md."""
