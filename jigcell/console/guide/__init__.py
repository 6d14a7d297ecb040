"""Guided assembly: the page, and the person who stands in for the robot."""
