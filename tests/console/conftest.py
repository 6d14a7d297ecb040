import shutil

import pytest

from tests.console.served import PATIENCE_S, Served

UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,SpareRendererForSitePerProcess,"
    "MediaRouter,DialMediaRouteProvider,OptimizationHints,Translate,HttpsUpgrades,PaintHolding"
)
"""Chromium's own toolbar costs each test over a second. The rest are Playwright's choice, which this list replaces."""


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser tests need playwright")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("the browser tests need Chromium on the PATH: apt-get install chromium")
    playwright.expect.set_options(timeout=1000 * PATIENCE_S)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", f"--disable-features={UNUSED_FEATURES}"]
        )


@pytest.fixture
def page(browser):
    """Fails the test on any error in a script, and on any request that leaves this computer."""
    context = browser.new_context(viewport={"width": 1280, "height": 800})
    context.set_default_timeout(1000 * PATIENCE_S)
    errors, requests = [], []
    context.on("weberror", lambda error: errors.append(error.error.stack))
    context.on("request", lambda request: requests.append(request.url))
    yield context.new_page()
    context.close()
    assert errors == []
    assert [url for url in requests if not url.startswith(("http://127.0.0.1:", "file:", "blob:", "data:"))] == []


@pytest.fixture
def serve():
    started = []

    def start(*args):
        started.append(Served(*args))
        return started[-1]

    yield start
    for served in started:
        served.close()


@pytest.fixture(scope="package")
def _half_done(small_rig, tmp_path_factory):
    folder = tmp_path_factory.mktemp("half-done")
    served = Served("simulate", "--size", "3x4", "--rig", small_rig, "--console", "--speed", 20, "--out", folder)
    try:
        served.until(lambda status: status["state"])
        served.post("pause")
        served.step_until(lambda status: status["placed"] == 3)
        served.post("stop")
        served.until(lambda status: status["mode"] == "stopped")
        served.post("end")
        assert served.finish()[0] == 3
    finally:
        served.close()
    return folder


@pytest.fixture
def half_done(_half_done, tmp_path):
    """A simulated run of 12 pieces that was stopped with 3 placed."""
    return shutil.copytree(_half_done, tmp_path / "run")
