"""Grbl 1.1, grblHAL and FluidNC."""
