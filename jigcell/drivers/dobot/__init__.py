"""The Dobot Magician."""
