"""Photographs pieces, works out the puzzle and drives the arm."""
