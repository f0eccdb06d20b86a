"""`--trace FILE.html`, in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from timed_kernels import arrays, chain, make_stream, many, racy

import jumar
from jumar.timeline import trace_file

CHROMIUM = shutil.which("chromium")
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on the PATH")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def open_page(browser, tmp_path):
    """Traces the test's launches, and checks that the page raises no error and asks for no other file."""
    page, path, problems = browser.new_page(), tmp_path / "trace.html", []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_page():
        page.goto(path.as_uri())
        return page

    with jumar.options(trace=path), jumar.capture_findings():
        yield open_page
    page.close()
    assert not problems


def point_at(page, op):
    """The middle of the op's first instruction, once it is drawn."""
    return page.evaluate(
        """async (op) => {
          await new Promise((done) => requestAnimationFrame(done));
          const { chart, launch } = page, event = launch.events.find((each) => each.site.op === op);
          const corner = chart.canvas.getBoundingClientRect();
          return [corner.x + chart.x((event.start + event.end) / 2), corner.y + chart.y(event.lane) + 10];
        }""",
        op,
    )


def test_an_instruction_leads_to_its_line_and_to_its_cause(open_page):
    chain[1](*arrays())
    page = open_page()
    assert "1.08 µs" in page.inner_text("header") and "estimate" in page.inner_text("header")
    page.mouse.click(*point_at(page, "store"))
    assert "Stalled 588 ns for add" in page.inner_text("#selection")
    assert "sync_dst" in page.inner_text("#selection")
    assert page.inner_text("tr.chosen").split()[:3] == ["45%", "14%", "55%"]
    page.keyboard.press("c")
    assert "pl.add(" in page.inner_text("tr.chosen")
    page.click("#source >> text=pl.load(tile, x, [pl")
    assert "1 instruction marked" in page.inner_text("#selection")


def test_the_wheel_zooms_around_the_pointer_and_a_drag_pans(open_page):
    chain[1](*arrays())
    page = open_page()
    x, y = point_at(page, "add")
    page.mouse.move(x, y)
    page.mouse.wheel(0, -600)
    page.wait_for_function("() => page.chart.span < 500")
    assert point_at(page, "add")[0] == pytest.approx(x, abs=5)
    page.mouse.down()
    page.mouse.move(x - 200, y)
    page.mouse.up()
    assert point_at(page, "add")[0] == pytest.approx(x - 200, abs=5)
    page.click("text=Fit")
    assert point_at(page, "add")[0] == pytest.approx(x)


def test_source_stays_text(open_page):
    chain[1](*arrays())
    page = open_page()
    page.mouse.click(*point_at(page, "add"))
    for pane in ("#source", "#selection"):
        assert '</script><img src=x onerror="window.hacked=1"> 中文 <!--' in page.inner_text(pane)
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


def test_launches_findings_and_memory(open_page):
    for launch in (make_stream(1280, 2)[1], racy[1], racy[1]):
        launch(*arrays())
    page = open_page()
    expected = {"Critical path": "store", "Stalls": "load at", "Memory": "slots[1]", "Model": "assumed"}
    for tab, words in expected.items():
        page.click(f"#tabs >> text={tab}")
        assert words in page.inner_text("#panel")
    assert page.locator("option").all_inner_texts()[1].endswith("2 times, 1 finding")
    page.select_option("#launches", index=1)
    assert "error[race] in racy" in page.inner_text("#panel")
    assert page.locator("#source tr.error").count() == 2


def test_a_million_instructions_open_and_the_page_says_what_it_left_out(open_page):
    many[64](16_000)
    page = open_page()
    assert "96,000 of 1,024,000 instructions, from 6 of 64 blocks" in page.inner_text("#notice")
    page.mouse.click(*point_at(page, "expands"))
    assert "pl.expands" in page.inner_text("#selection")


def test_nothing_to_show(open_page, tmp_path):
    trace_file.start(tmp_path / "trace.html")
    assert "launched no kernel" in open_page().inner_text("body")
    many[1](0)
    assert "0 instructions" in open_page().inner_text("header")
