"""The console on a live deployment. The first test needs a map that is still empty."""

import json
from queue import Queue

import pytest
from city import CENTRE, City
from page import MARKUP, PATIENCE_SECONDS, Page, eventually
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

RULE = "insert into Fast select id, lat, lon from MNLocationReport(speed > 40);"


def test_a_cluster_appears(console: Page, city: City) -> None:
    console.see("#map-notice", "No mobile nodes yet")
    assert console.pixels("cluster") == 0
    console.click("#feed-chosen")
    console.click("#feed-streams label", "MNConnected")
    console.click("#feed-chosen")
    crowd = ("--nodes", "40", "--period", "1s", "--duration", "120s", "--attractors", "1", "--square", "20m")
    with city.start("sim", "attractor", *crowd, "--stay", "200..200", f"--centre={CENTRE[0]},{CENTRE[1]}"):
        console.see("#feed-list .result", "1 cluster: n")
        console.see("[data-layer=clusters]", "1")
        eventually(lambda: console.pixels("cluster") > 100, "the cluster on the map")
        console.click(".legend label", "Clusters")
        eventually(lambda: console.pixels("cluster") == 0 and console.pixels("node") > 50, "the nodes alone")
        console.see(".owners li", "node-")

        console.click("#feed-list .fold", "more MNConnected")
        eventually(lambda: {row.text for row in console.all("#feed-list .stream")} == {"MNConnected"}, "the filter")
        console.click("#feed-pause")
        console.see("#feed-tally", "Paused")
        eventually(lambda: "with 0 newer" not in console.see("#feed-tally").text, "events to wait")

        console.click("#network-link")
        for agent in ("MNsTooClose", "MNCloseNeighbors", "ClusterList"):
            console.see(".agent h3", agent)
        assert len(console.all(".edges path")) == 3
        console.see(".flow.output", "/s")
        console.see("#members tr", "node-2")
        console.see(".figure", "Connections40")


def test_a_node_is_found_and_gets_its_messages(console: Page, inbox: Queue[object]) -> None:
    ActionChains(console.driver).send_keys("/planted").perform()
    console.see("#node-body .tally", "1 node")
    console.click("#node-body .row", MARKUP)
    console.see(".node-card h2", MARKUP)
    console.see(".node-card .tag", "Connected")
    console.see(".node-card dd", MARKUP)
    console.click(".node-card button", "Follow")
    console.see(".node-card [aria-pressed=true]")

    def hover() -> bool:
        console.on_map(1, 0).move_by_offset(-1, 0).perform()
        return bool(console.all(".tip:not([hidden])"))

    eventually(hover, "the node in the middle of the map")
    console.see(".tip", MARKUP)

    for audience in ("node", "group"):
        console.click("[role=tab]", "Nodes")
        console.click(f".node-card [data-action={audience}]")
        console.type("#message-body", f"{audience} {MARKUP}")
        console.click("#message-send")
        assert inbox.get(timeout=PATIENCE_SECONDS) == f"{audience} {MARKUP}"
        console.see(".sent", f"{audience} {MARKUP}Delivered to 1 of 1")

    console.click("[role=tab]", "Events")
    console.type("#feed-filter", "MNDelivered")
    console.click("#feed-list summary", MARKUP)
    console.see("#feed-list pre", json.dumps(MARKUP))
    console.click("#network-link")
    console.see("#changes td", MARKUP)


@pytest.mark.usefixtures("inbox")
def test_a_rule_is_checked_tried_deployed_and_rolled_back(console: Page, city: City) -> None:
    first = city.status()["rules"]["version"]
    console.click("#rules-link")
    console.see("#rule-files .row", "ClusterList.epl")
    console.click("#rule-new")
    console.type("dialog input", "networks/speed/Fast.epl" + Keys.ENTER)
    console.see("#rule-path", "Fast.epl")
    console.type("#editor-input", f"// {MARKUP}\n{RULE.replace('speed', 'sped')}")
    console.see(".diagnostic", "networks/speed/Fast.epl:2:")
    assert console.see("#editor .has-error").text == "sped"
    assert not console.see("#rule-deploy").is_enabled()
    console.click(".diagnostic", "sped")
    ActionChains(console.driver).send_keys("speed").perform()
    console.see("#rule-problems", "No problems")

    console.click("#map-link")
    console.driver.refresh()
    console.click("#rules-link")
    console.click("#rule-files .row", "Fast.epl")
    assert console.value("#editor-input") == f"// {MARKUP}\n{RULE}"

    console.click("#rule-try")
    console.see("#rule-trial .result", MARKUP)
    console.click("#rule-deploy")
    console.click("dialog button", "Deploy")
    console.see("#rule-outcome", "Deployed version")
    assert RULE in (city.folder / "networks/speed/Fast.epl").read_text()

    console.click("#map-link")
    console.type("#feed-filter", "fast {")
    console.see("#feed-list .result", MARKUP)
    eventually(lambda: console.pixels("result") > 0, "the result on the map")
    console.click("#network-link")
    console.click(".agent a", "Fast")
    console.see("#rule-path", "networks/speed/Fast.epl")
    console.click("#rule-rollback")
    console.click("dialog button", "Roll back")
    console.see("#rule-outcome", f"Rolled back to version {first[:8]}")
    console.see("#rule-state", "the repository differs")


def test_a_draft_warns_before_it_overwrites_a_change(console: Page, city: City) -> None:
    path = city.folder / "networks/vessels/network.toml"
    console.driver.get(f"{city.url}#rules?file=networks/vessels/network.toml")
    console.see("#editor-colours", "version")
    console.see("#editor-input").send_keys("# mine\n")
    path.write_text(f"# theirs\n{path.read_text()}")
    (path.parent / "Theirs.epl").write_text("")
    console.click("#map-link")
    console.click("#rules-link")
    console.see("#rule-files .row", "Theirs.epl")
    console.click("#rule-deploy")
    console.see("dialog li", "This overwrites a change")
    console.click("dialog button", "Cancel")
    console.click("#rule-revert")
    console.see("#editor-colours", "# theirs")


def test_a_fence_is_drawn_addressed_and_deleted(console: Page, city: City, inbox: Queue[object]) -> None:
    console.click("[role=tab]", "Nodes")
    console.click("#node-body .row", MARKUP)
    console.see(".node-card")
    console.click("[role=tab]", "Fences")
    console.click("#fence-draw")
    for right, down in ((-80, 60), (80, 60), (0, -90), (-80, 60)):
        console.on_map(right, down).click().perform()
    console.type("dialog input", MARKUP + Keys.ENTER)
    console.see("#fence-list .row", MARKUP)
    eventually(lambda: console.pixels("fence") > 100, "the fence on the map")
    [fence] = json.loads((city.folder / "tables/fences.geojson").read_text())["features"]
    assert (fence["properties"]["name"], len(fence["geometry"]["coordinates"][0])) == (MARKUP, 4)

    console.click("#fence-list [data-action=message]")
    console.type("#message-body", "inside")
    console.click("#message-send")
    assert inbox.get(timeout=PATIENCE_SECONDS) == "inside"

    console.click("[role=tab]", "Fences")
    console.click("#fence-list [data-action=delete]")
    console.see("dialog p", MARKUP)
    console.click("dialog button", "Delete")
    console.see("#fence-list", "No fences yet")


def test_a_fence_across_the_antimeridian_is_cut_in_two(console: Page) -> None:
    shape = console.driver.execute_async_script("""
    Promise.all([import("./camera.js"), import("./sketch.js")]).then(([{ Camera }, { Sketch }]) => {
      const camera = Object.assign(new Camera(), { x: 0, y: 0.5, scale: 36000, width: 800, height: 600 });
      const sketch = new Sketch({ camera, redraw() {} }, arguments[0]);
      for (const corner of [[500, 300], [500, 200], [200, 200], [200, 300], [500, 300]]) sketch.click(corner);
    });
    """)
    assert shape["type"] == "MultiPolygon"
    assert sorted(sorted({lon for lon, _ in ring}) for [ring] in shape["coordinates"]) == [[-180, -179], [178, 180]]


@pytest.mark.usefixtures("inbox")
def test_the_map_moves_by_keys_wheel_drag_and_pinch(console: Page) -> None:
    def bar() -> str:
        return console.see(".scale").text

    def pinch(kind: str, reach: int) -> None:
        points = [{"x": 500 + side * reach, "y": 400} for side in (-1, 1) if reach]
        console.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    eventually(lambda: console.pixels("node") > 0, "the nodes")
    near = bar()
    console.see("canvas[tabindex]").send_keys(Keys.ARROW_LEFT * 20)
    console.see("[data-layer=nodes]", "0 of")
    console.see("canvas[tabindex]").send_keys("0")
    eventually(lambda: console.pixels("node") > 0, "the nodes to be back")
    ActionChains(console.driver).scroll_from_origin(ScrollOrigin.from_element(console.see("#map")), 0, 900).perform()
    eventually(lambda: bar() != near, "the wheel to zoom")
    console.on_map(-400, 200).click_and_hold().move_by_offset(800, 0).release().perform()
    console.see("[data-layer=nodes]", "0 of")
    far = bar()
    for kind, reach in (("touchStart", 30), ("touchMove", 200), ("touchEnd", 0)):
        pinch(kind, reach)
    eventually(lambda: bar() != far, "the pinch to zoom")


def test_a_hidden_tab_asks_for_nothing(console: Page) -> None:
    console.script("""
    const real = fetch;
    window.requests = { hidden: 0, back: 0 };
    window.fetch = (...parts) => (requests[document.hidden ? "hidden" : "back"]++, real(...parts));
    document.addEventListener("visibilitychange", () => Object.assign(requests, { back: 0, changed: true }));
    """)
    first = console.driver.current_window_handle
    console.driver.switch_to.new_window("tab")
    console.driver.execute_async_script("setTimeout(arguments[0], 3000)")
    console.driver.close()
    console.driver.switch_to.window(first)
    requests = eventually(lambda: console.script("return requests.changed && requests.back && requests"), "a request")
    # The status and the network are read in a row, and the first may have been under way.
    assert requests["hidden"] <= 1
