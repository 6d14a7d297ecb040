"""The web pages: the operator's console, the guide for a person as the arm, and the report.

The web server is slow to import, and a run without a console needs only the report, so nothing is gathered here.
"""
