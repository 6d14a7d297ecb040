"""The Python API. Import its names from `jigcell`, and see docs/python.md."""
