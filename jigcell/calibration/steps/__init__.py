"""The measuring procedures, one module for each step."""
