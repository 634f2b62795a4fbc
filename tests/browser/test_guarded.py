"""A second console of the deployment, which needs tokens and has tiles and a backdrop."""

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener

import pytest
from city import City, free_address
from page import MARKUP, PATIENCE_SECONDS, Page, eventually
from selenium.webdriver import Keys

WORLD = {"type": "Polygon", "coordinates": [[[-180, -80], [180, -80], [180, 80], [-180, 80], [-180, -80]]]}


@pytest.fixture
def tiles() -> Iterator[tuple[str, list[str], threading.Event]]:
    """A tile server's address, the paths that it has been asked for, and what its answers wait for."""
    released = threading.Event()
    asked: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            asked.append(self.path)
            released.wait(PATIENCE_SECONDS)
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>')

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", asked, released
        released.set()
        server.shutdown()


def serves(url: str) -> bool:
    with suppress(OSError), build_opener(ProxyHandler({})).open(url):
        return True
    return False


def test_a_reader_signs_in_changes_nothing_and_sees_the_server_go(
    page: Page, city: City, tiles: tuple[str, list[str], threading.Event]
) -> None:
    address, (tile_server, asked, released) = free_address(socket.SOCK_STREAM), tiles
    (city.folder / "world.geojson").write_text(json.dumps(WORLD))
    token = city.run("token", "issue", "guest", "--api", "read").strip()
    settings = {
        "THRONG_CONSOLE_AUTH": "tokens",
        "THRONG_CONSOLE_TILES": f"http://{tile_server}/{{z}}/{{x}}/{{y}}.svg",
        "THRONG_CONSOLE_ATTRIBUTION": MARKUP,
        "THRONG_CONSOLE_BACKDROP": "world.geojson",
    }
    with city.start("console", "--name", "guarded", "--listen", address, **settings):
        eventually(lambda: serves(f"http://{address}/"), "the console")
        page.driver.get(f"http://{address}/")
        page.type("dialog input", "wrong" + Keys.ENTER)
        page.see("dialog .error", "token")
        page.type("dialog input", token + Keys.ENTER)
        page.see("#user", "guestRead only")
        page.see("#attribution", MARKUP)
        page.click(".legend label", "Slices")
        eventually(lambda: page.pixels("land") > 10_000, "the backdrop")
        # Once a tile of another origin is on the canvas, its pixels cannot be read.
        released.set()
        level, column, row = map(int, eventually(lambda: asked, "a tile")[-1].removesuffix(".svg").split("/")[1:])
        assert 0 <= column < 2**level and 0 <= row < 2**level

        page.click("#rules-link")
        page.see("#editor-colours", "insert into")
        assert page.see("#editor-input").get_property("readOnly")
        controls = page.all("#rules-view .bar button, #rule-new, [role=switch], #fence-draw, #message-send")
        assert len(controls) > 7 and not any(control.is_enabled() for control in controls)
        page.check(expected=("401",))
    page.see("#health", "Disconnected")
    page.see("#banner", "out of date")
    page.driver.get("about:blank")
    page.check(expected=("net::ERR_", "503"))
