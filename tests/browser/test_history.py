"""The time bar, a node's track and a query, on imported reports of long ago."""

import csv

from city import City
from page import MARKUP, Page, eventually
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

NOON_MS = 1_714_564_800_000
WALKER = f"walker {MARKUP}"


def test_the_past_is_played_queried_and_forgotten(console: Page, city: City) -> None:
    with (city.folder / "walk.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "ts", "lat", "lon"])
        for second in range(120):
            for number, id in enumerate([WALKER, "b", "c"]):
                rows.writerow([id, NOON_MS + 1000 * second, 10 + number / 10_000, 20 + second / 10_000])
    city.run("import", "--input", "walk.csv")
    console.driver.refresh()

    eventually(console.see("#time-text").is_enabled, "the time bar")
    console.type("#time-text", "2024-05-01 12:00:30" + Keys.ENTER)
    console.see("#clock", "Map of 2024-05-01 12:00:30")
    console.see("#time-slider").send_keys(Keys.ARROW_RIGHT)
    console.see("#clock", "12:00:35")
    console.click("[role=tab]", "Nodes")
    console.see("#node-body .tally", "3 nodes")
    console.click("#node-body .row", WALKER)
    console.see(".node-card dd", "12:00:35")
    console.click(".node-card button", "Track")
    console.see(".node-card .note", "120 reports")
    eventually(lambda: console.pixels("track") > 100, "the track")
    console.click("#time-play")
    eventually(lambda: "12:00:35" not in console.see("#clock").text, "play")
    console.click("#time-play")

    console.click("[role=tab]", "Query")
    Select(console.see("#query-rules", "My draft")).select_by_visible_text("Rules that I write here")
    console.type("#query-text", "insert into Far select id, lat, lon from MNLocationReport(lom > 20.01175);")
    console.click("#query-run")
    console.see("#query-error", "rules:1:")
    console.type("#query-text", "insert into Far select id, lat, lon from MNLocationReport(lon > 20.01175);")
    console.click("#query-area")
    console.click("#query-run")
    console.see("#query-tally", "6 results from 360 events")
    console.see("#query-list .result", WALKER)
    console.see("[data-layer=results]", "6 of the query")
    console.click("#query-follow")
    console.click("#query-run")
    console.see("#query-tally", "Live: 6 results")
    console.click("#query-cancel")
    console.see("#query-tally", "Cancelled")

    console.click("[role=tab]", "Nodes")
    console.click(".node-card [data-action=forget]")
    console.see("dialog strong", WALKER)
    console.click("dialog button", "Forget")
    console.see("#node-body .tally", "2 nodes")
    console.click("#time-live")
    eventually(lambda: "Map of" not in console.see("#clock").text, "the present")
    console.check(expected=("422",))
