"""Headless Chromium, used as a person would use it."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Chrome, ChromeOptions, ChromeService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

PATIENCE_SECONDS = 60

# As markup it would end a script, a title or an attribute, and leave an element that `Page.check` looks for.
MARKUP = "\"'></script></title><img id=planted src=x onerror=alert(1)>"

COUNT_PIXELS = """
const [colour, canvases] = [arguments[0], document.querySelectorAll("#map canvas")];
const hex = getComputedStyle(document.documentElement).getPropertyValue(colour).trim();
const wanted = [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
let count = 0;
for (const canvas of canvases) {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
  copy.drawImage(canvas, 0, 0);
  const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
  for (let n = 0; n < data.length; n += 4) {
    if (data[n + 3] > 100 && wanted.every((part, k) => Math.abs(data[n + k] - part) < 6)) count++;
  }
}
return count;
"""

Found = TypeVar("Found")


class Page:
    def __init__(self, driver: Chrome) -> None:
        self.driver = driver

    def all(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def see(self, selector: str, text: str = "") -> WebElement:
        """Waits for a visible element with this in its text."""
        script = """
        return [...document.querySelectorAll(arguments[0])]
          .find((element) => element.checkVisibility() && element.textContent.includes(arguments[1]));
        """
        found: WebElement = eventually(lambda: self.script(script, selector, text), f"{selector} with {text!r}")
        return found

    def click(self, selector: str, text: str = "") -> None:
        def attempt() -> bool:
            self.see(f":is({selector}):not(:disabled)", text).click()
            return True

        eventually(attempt, f"a click on {selector}")

    def type(self, selector: str, text: str) -> None:
        """In place of what is there."""
        self.see(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text or Keys.BACKSPACE)

    def value(self, selector: str) -> object:
        return self.see(selector).get_property("value")

    def on_map(self, right: int, down: int) -> ActionChains:
        """With the mouse this far from the map's middle."""
        return ActionChains(self.driver, duration=0).move_to_element_with_offset(self.see("#map"), right, down)

    def pixels(self, colour: str) -> int:
        """How many of the map's pixels have this colour of the style sheet."""
        return int(self.script(COUNT_PIXELS, f"--{colour}"))

    def script(self, source: str, *arguments: object) -> Any:  # noqa: ANN401
        return self.driver.execute_script(source, *arguments)

    def errors(self) -> list[str]:
        """What the browser has logged since the last call."""
        return [entry["message"] for entry in self.driver.execute("getLog", {"type": "browser"})["value"]]

    def check(self, expected: tuple[str, ...] = ()) -> None:
        """No text has become markup, and the browser has logged no error but those expected."""
        assert not self.all("#planted")
        errors = [message for message in self.errors() if not any(part in message for part in expected)]
        assert not errors, errors


@contextmanager
def chromium() -> Iterator[Page]:
    options = ChromeOptions()
    options.binary_location = shutil.which("chromium") or "chromium"
    # The sandbox does not work for root. No name resolves, so the browser reaches nothing but loopback.
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1280,800"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with Chrome(options, ChromeService(shutil.which("chromedriver"))) as driver:
        yield Page(driver)


def eventually(look: Callable[[], Found | None], what: str) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(StaleElementReferenceException):
            if found := look():
                return found
        time.sleep(0.1)
    raise AssertionError(f"waited in vain for {what}")
