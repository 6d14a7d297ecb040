"""Klipper, through its pseudo-terminal or Moonraker."""
