"""Fixtures that open the page in each browser that is on the PATH, with its networking switched off."""

import shutil
from importlib import metadata

import pytest
from playwright.sync_api import sync_playwright

import jumar

CHROMIUM, FIREFOX = shutil.which("chromium"), shutil.which("firefox-esr") or shutil.which("firefox")
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]
FIREFOX_SETTINGS = {
    "browser.sessionhistory.max_total_viewers": 0,  # Back loads the page again, which is the harder case
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request):
    if not (CHROMIUM if request.param == "chromium" else FIREFOX):
        pytest.skip(f"{request.param} is not on the PATH")
    if request.param == "firefox" and not metadata.version("playwright").startswith("1.60."):
        pytest.skip("Debian's Firefox needs Playwright 1.60")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        else:
            browser = playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=FIREFOX,
                args=["--offline"],
                firefox_user_prefs=FIREFOX_SETTINGS,
            )
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


@pytest.fixture
def open_page(tab, tmp_path):
    """Traces the test's launches, and checks that the page raises no error and asks for no other file."""
    path, problems = tmp_path / "trace.html", []
    listeners = {
        "pageerror": lambda error: problems.append(error),
        "console": lambda message: problems.append(message.text),
        "request": lambda request: request.url.startswith(tmp_path.as_uri()) or problems.append(request.url),
    }

    def open_page(view=""):
        tab.goto(path.as_uri() + view)
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    with jumar.options(trace=path), jumar.capture_findings():
        yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not problems
