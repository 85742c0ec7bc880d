import shutil

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=program, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open a report from a file, and check what must hold of every report."""
    page = browser.new_page()
    noise, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: noise.append(happening))
    page.on("request", lambda request: requests.append(request.url))

    def show(html):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri(), wait_until="load")
        assert noise == []
        assert requests == [path.as_uri()]
        assert page.locator("script, img, iframe, a, marquee").count() == 0
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        for chart in page.locator(".picture svg").all():
            drawn = chart.bounding_box()
            assert drawn["width"] > 300
            assert drawn["height"] > 100
            assert chart.locator("use").count() > 0  # a marker
        return page

    yield show
    page.close()
