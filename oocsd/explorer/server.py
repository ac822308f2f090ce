"""The page's server. It answers one question at a time, and only to the holder of its address."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from oocsd.errors import OocsdError, UsageError
from oocsd.explorer.panels import Panels
from oocsd.explorer.questions import open_questions
from oocsd.explorer.view import PageView
from oocsd.options.calls import ExploreCall
from oocsd.runtime import CANCEL

_LOOPBACK = "127.0.0.1"
_LONGEST_ADDRESS = 2_000_000  # as in Chromium. A rule may list a thousand labels
_TYPES = {"html": "text/html", "json": "application/json", "csv": "text/csv"}


@contextmanager
def serving(call: ExploreCall) -> Iterator[str]:
    """Yields the page's address."""
    try:  # before a long build
        listener = socket.create_server((_LOOPBACK, call.port))
    except OSError as error:
        raise UsageError(
            f"cannot listen on port {call.port}; it may be in use, so try another --port"
        ) from error
    with listener, open_questions(call) as questions, ThreadPoolExecutor(1) as thread:
        view = PageView(questions.first_target, call.positive or "", call.direction or "")
        if view.target:  # a mistyped one is refused here, and the first rule will not wait for its libraries
            questions.ask(questions.rule(PageView(view.target, view.positive, view.direction, rule="true")))
        server = _Server(Panels(questions), thread, port := listener.getsockname()[1])
        with _running(server.application(), listener):
            start = {name: value for name, value in vars(view).items() if value}
            yield f"http://{_LOOPBACK}:{port}/?{urlencode({'token': server.token} | start)}"


@contextmanager
def _running(application: web.Application, listener: socket.socket) -> Iterator[None]:
    """On a thread of its own, since a notebook's already has a loop."""
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(
        application,
        handler_cancellation=True,
        access_log=None,
        max_line_size=_LONGEST_ADDRESS,
        shutdown_timeout=0.1,
    )
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class _Server:
    def __init__(self, panels: Panels, thread: ThreadPoolExecutor, port: int) -> None:
        self._panels, self._thread = panels, thread
        self._hosts = [f"{_LOOPBACK}:{port}", f"localhost:{port}"]
        self.token, self._nonce = secrets.token_urlsafe(24), secrets.token_urlsafe(16)

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._guard])
        application.router.add_get("/", self._page)
        application.router.add_get("/panel/{name:trail|rule|pins|answer}", self._panel)
        application.router.add_get(r"/save/{name:report\.html|rules\.json|rules\.csv}", self._file)
        return application

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Any web page can send a request to this machine, or point a name of its own at it."""
        host, token = request.headers.get("Host"), request.query.get("token", "").encode(errors="replace")
        if host not in self._hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="error: this page answers only to its own address")
        if not secrets.compare_digest(token, self.token.encode()):
            raise web.HTTPForbidden(
                text="error: open the whole address that oocsd explore printed, with its token"
            )
        response = await handler(request)
        response.headers.update(
            {
                "Content-Security-Policy": f"default-src 'none'; script-src 'nonce-{self._nonce}'; "
                "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; frame-ancestors 'none'",
                "Cache-Control": "no-store",
                "Referrer-Policy": "no-referrer",
                "X-Content-Type-Options": "nosniff",
            }
        )
        return response

    async def _page(self, request: web.Request) -> web.Response:
        return web.Response(text=self._panels.page(self._nonce), content_type="text/html")

    async def _panel(self, request: web.Request) -> web.Response:
        return web.Response(text=await self._answer(self._panels.panel, request), content_type="text/html")

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        return web.Response(
            text=await self._answer(self._panels.file, request),
            content_type=_TYPES[name.rpartition(".")[2]],
            headers={"Content-Disposition": f"attachment; filename={name}"},
        )

    async def _answer(self, work: Callable[[str, PageView], str], request: web.Request) -> str:
        """The page hangs up on a question when it has a newer one. That cancels this handler, and so the work."""
        cancel = threading.Event()

        def answer() -> str:
            CANCEL.set(cancel)
            return work(request.match_info["name"], PageView.of(request.query.items()))

        try:
            return await asyncio.wrap_future(self._thread.submit(answer))
        except (OocsdError, OSError) as error:
            raise web.HTTPBadRequest(text=f"error: {error}") from error
        finally:
            cancel.set()
