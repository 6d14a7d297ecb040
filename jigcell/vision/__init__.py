"""Finds pieces in photos, and draws results. It uses no device and no clock."""
