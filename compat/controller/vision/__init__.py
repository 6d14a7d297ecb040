"""The first release's `controller.vision`. See compat/README.md."""
