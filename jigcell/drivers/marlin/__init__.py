"""Marlin 2, and the LumenPnP."""
