"""The page of `run --report`, opened as a file."""

import csv
import subprocess
from pathlib import Path

from city import command
from page import MARKUP, Page, eventually
from selenium.webdriver import Keys

START = 1_700_000_000


def report(folder: Path, rows: list[tuple[str, int, float, float]], *options: str) -> str:
    source = folder / "<img id=planted src=x>.csv"
    with source.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "ts", "lat", "lon"), *rows])
    replay = command("run", "--input", source.name, "--report", "replay.html", *options)
    subprocess.run(replay, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return (folder / "replay.html").as_uri()


def test_a_cluster_forms_on_the_antimeridian_as_the_slider_moves(page: Page, tmp_path: Path) -> None:
    # Four nodes walk in from both sides, meet after a minute, and part again.
    sides = {MARKUP: 1.0, "b": 0.5, "c": -0.5, "d": -1.0}
    rows = [
        (id, START + second, -16.8, (side * (abs(second - 60) + 1) * 1e-4) % 360 - 180)
        for second in range(0, 121, 2)
        for id, side in sides.items()
    ]
    page.driver.get(report(tmp_path, rows, "--set", "CN=2"))
    page.see("#title", "<img id=planted src=x>.csv")
    page.see("[data-layer=nodes]", "4 of 4")
    eventually(lambda: page.pixels("cluster") > 100, "the cluster")
    assert page.see(".scale").text.endswith("0 m")

    for key, time in ((Keys.END, "22:15:20"), (Keys.HOME, "22:13:20")):
        page.see("#slider").send_keys(key)
        page.see("#now", f"2023-11-14 {time} UTC")
        eventually(lambda: page.pixels("cluster") == 0 and page.pixels("node") > 40, "the nodes alone")
    page.see("#speed").send_keys("60")
    page.click("#play")
    page.see("#now", "22:15:20")
    page.see("#play[aria-label=Play]")

    page.type("#filter", "planted")
    page.click("#results summary", MARKUP)
    page.click("#results button", "Show on the map")
    eventually(lambda: page.pixels("cluster") > 100, "the cluster again")
    page.on_map(0, 0).perform()
    page.see(".tip", MARKUP)
    assert page.script("return performance.getEntriesByType('resource').length") == 0


def test_one_position_and_no_result_make_a_page_too(page: Page, tmp_path: Path) -> None:
    page.driver.get(report(tmp_path, [("a", START, 51.5, -0.1)]))
    page.see("#results", "No results")
    page.see("#totals", "1 position · 0 results")
    eventually(lambda: page.pixels("node") > 0, "the node")
    assert not page.see("#play").is_enabled()
