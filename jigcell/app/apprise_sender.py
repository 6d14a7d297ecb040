"""A script that sends one message with Apprise. It reads a JSON request on standard input, and prints nothing.

It runs in a process of its own, which can be killed if a service hangs. That also keeps Apprise's slow import away from
the arm's thread, and its log, which can quote a URL, away from the caller's.
"""

import json
import sys

UNKNOWN_URL, NOT_DELIVERED = 3, 4


def main() -> int:
    import apprise

    request = json.load(sys.stdin)
    service = apprise.Apprise()
    if not service.add(request.pop("url")):
        return UNKNOWN_URL
    if not request:  # Only the URL was to be checked.
        return 0
    return 0 if service.notify(**request, body_format="text") else NOT_DELIVERED


if __name__ == "__main__":
    sys.exit(main())
