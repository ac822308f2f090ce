"""`explore`: one local page that puts questions to a store, through the calls of the API."""

import threading
from contextlib import suppress

from oocsd.errors import needing
from oocsd.options.calls import ExploreCall, public


@public(ExploreCall)
def explore(call: ExploreCall) -> None:
    """Serve a page on this machine for asking about a source or store, until Ctrl-C. It prints the page's address."""
    import webbrowser

    with needing("explore", "explore"):
        from oocsd.explorer.server import serving

    with serving(call) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)
        if not call.no_browser:
            webbrowser.open(address)
        forever = threading.Event()
        while not forever.wait(0.2):  # a signal that lands on another thread would not end one long wait
            pass
