from collections.abc import Iterator
from queue import Queue

import pytest
from city import City, deploy, phone
from page import MARKUP, Page, chromium


@pytest.fixture(scope="session")
def browser() -> Iterator[Page]:
    with chromium() as page:
        yield page


@pytest.fixture
def page(browser: Page) -> Iterator[Page]:
    """Each test ends by checking that the browser met no error."""
    browser.errors()
    yield browser
    try:
        browser.check()
    finally:
        browser.script("if (location.protocol === 'http:') sessionStorage.clear()")
        browser.driver.get("about:blank")


@pytest.fixture(scope="session")
def city(tmp_path_factory: pytest.TempPathFactory) -> Iterator[City]:
    with deploy(tmp_path_factory.mktemp("city")) as city:
        yield city


@pytest.fixture(scope="session")
def inbox(city: City) -> Iterator[Queue[object]]:
    """Of a node whose id, route and group are all markup."""
    with phone(city, MARKUP, MARKUP) as bodies:
        yield bodies


@pytest.fixture
def console(page: Page, city: City) -> Page:
    page.driver.get(city.url)
    page.see("#health", "Live")
    return page
