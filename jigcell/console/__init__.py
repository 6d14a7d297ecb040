"""The web pages: the operator's console, the guide for assembly by hand, setup, and the report.

The web server is slow to import, and a run without a console needs only the report, so this module imports nothing.
"""
