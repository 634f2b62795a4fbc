"""An indoor network of the library, under `throng demo`."""

from pathlib import Path

from city import City
from page import Page, eventually


def test_an_indoor_demo_is_drawn_on_its_floor_plan(page: Page, tmp_path: Path) -> None:
    city = City(tmp_path)
    with city.start("demo", "chasing", TMPDIR=str(tmp_path)) as demo:
        assert demo.stdout and "Chase" in demo.stdout.readline()
        page.driver.get(city.url)
        page.see("#health", "Live")
        page.see(".legend", "Show the world")
        eventually(lambda: page.pixels("node") > 50 and page.pixels("result") > 50, "people and a chase on the floor")
        page.see("#feed-list .result", "person-")
        page.driver.get("about:blank")
