"""A real browser. A test fails if a page logs an error or breaks the content security policy."""

import os
import shutil
from contextlib import contextmanager

import pytest
from django.conf import settings

from tests.support.members import client_for

REPORT_VIOLATIONS = """document.addEventListener("securitypolicyviolation", (event) =>
    console.error(`Blocked by ${event.violatedDirective} at ${event.sourceFile}:${event.lineNumber}`))"""


@contextmanager
def chromium():
    executable = shutil.which("chromium")
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


def follow(control):
    """Clicks, and waits for the next page's scripts. Its buttons show before those run, and do nothing till then."""
    with control.page.expect_navigation():
        control.click()


@pytest.fixture
def browse(transactional_db, request, monkeypatch):
    """`browse(member)` gives a signed-in Playwright page, on which `page.goto("/keys")` works.

    `url` names a running server; the default is Django's live test server, which has no WebSockets. Other
    options go to the browser context: `color_scheme="dark"`, `viewport={...}`. `page.problems` lists the
    errors so far, and a test that expects one clears it.
    """
    # Playwright keeps an event loop running in this thread, which Django takes for async code. The loop
    # would also break later tests' `asyncio.run`, so the browser lasts for one test only.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    live_url = request.getfixturevalue("portal_url")
    problems = []

    def open_page(member=None, url=live_url, **options):
        context = browser.new_context(base_url=url, **{"viewport": {"width": 1360, "height": 860}, **options})
        context.set_default_timeout(30_000)
        context.add_init_script(REPORT_VIOLATIONS)
        if member is not None:
            cookie = client_for(member).cookies[settings.SESSION_COOKIE_NAME]
            context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": url}])
        page = context.new_page()
        page.problems = problems
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        return page

    with chromium() as browser:
        yield open_page
    assert problems == []


@pytest.fixture(scope="session")
def portal_url(django_db_setup):
    """The portal on loopback, with its own static files, in a thread of the test process."""
    from django.test.testcases import LiveServerThread

    server = LiveServerThread("127.0.0.1", static_handler=lambda application: application)
    server.daemon = True
    server.start()
    server.is_ready.wait()
    yield f"http://127.0.0.1:{server.port}"
    server.terminate()
