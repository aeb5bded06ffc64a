from dataclasses import replace

import pytest

from tests import tiny
from tests.browser import browser_page


@pytest.fixture(scope="session")
def markup():
    """Part names that a page could take for markup, a template or mathematics."""
    return ["<script>", "</script><b>$x$", '<!--{{ 7 * 7 }}"&amp; tablé']


@pytest.fixture(scope="session")
def marked_up(tmp_path_factory, markup):
    """A home and its dataset, in which the table's top and the chair's seat and arm have those names."""
    names = dict(zip(["tabletop/board", "chair_seat/seat_surface", "chair_arm"], markup, strict=True))
    shapes = [
        replace(shape, boxes=[(names.get(path, path), low, high) for path, low, high in shape.boxes])
        for shape in (tiny.CHAIR, tiny.TABLE)
    ]
    home = tiny.make_home(tmp_path_factory.mktemp("home"), shapes=shapes)
    return home, tiny.build(home)[1]


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page


@pytest.fixture
def page(browser):
    """A test fails if its page logs an error or asks another machine for anything."""
    browser.set_viewport_size({"width": 1000, "height": 700})
    yield browser
    faults = browser.console_errors + browser.outside_requests
    browser.console_errors.clear()
    browser.outside_requests.clear()
    assert not faults
