"""What each command does. The command line and the Python API both call this layer, each through a `Frontend`.

Nothing here prints, reads the terminal or handles signals.
"""
