"""`--trace FILE.html`, in a real browser."""

import re

import pytest
from timed_kernels import Matrix, arrays, chain, make_stream, many, racy, squashed, stuck, tile_group, vec

import jumar.language as pl
from jumar.base.errors import RuntimeFailure
from jumar.language import Vf as vf
from jumar.timeline import trace_file

VIEW = """[page.launch.kernel, document.querySelector("select").selectedIndex, page.panel,
  Math.round(page.chart.from), Math.round(page.chart.span), document.querySelector("#selection").innerText]"""


def fetch(tile, x, column):
    pl.load(tile, x, [0, column])


@pl.jit
def helped(x: Matrix, out: Matrix):
    first_operands = tile_group(1024, [0])
    seconds = pl.make_tile_group(type=vec(1024), addrs=0x8000, mutex_ids=[1])
    with pl.section_vector():
        for column in pl.range(0, 5120, 1024):
            a, b = first_operands.next(), seconds.next()
            fetch(a, x, column)
            pl.exp(a, a)
            pl.system.bar_all()
            fetch(b, x, column)
            pl.add(a, a, b)
            pl.store(out, a, [0, column])


@pl.jit
def races_late(x: Matrix, out: Matrix, passes: pl.DT_INT64):
    """Only the fourth pass of block 2 lacks the barrier."""
    tile = pl.make_tile(vec(1024), addr=0)
    with pl.section_vector():
        for step in pl.range(passes):
            pl.load(tile, x, [0, 0])
            if step != 3 or pl.get_block_idx() != 2:
                pl.system.bar_all()
            pl.store(out, tile, [pl.get_block_idx(), 0])
            pl.system.bar_all()


@pl.vector_function
def store_and_reload(tile):
    full = vf.create_mask(dtype=pl.DT_FP32)
    vf.store_align(tile, vf.full(1.0, dtype=pl.DT_FP32), full)
    reloaded = vf.load_align(tile)
    vf.store_align(tile, reloaded, full, 64)


@pl.jit
def races_inside():
    tile = pl.make_tile(vec(128), addr=0)
    with pl.section_vector():
        store_and_reload(tile)


def selected(page):
    return page.evaluate("(({ lane, position }) => [lane.core, lane.pipe, position])(page.chart.selected)")


def focused(page):
    return page.evaluate(
        "document.activeElement.id || document.activeElement.title || document.activeElement.innerText"
    )


def fault_colour_in_row(page, core, pipe):
    """How many of the row's pixels have the colour of a fault."""
    return page.evaluate(
        """async ([core, pipe]) => {
          await new Promise((done) => requestAnimationFrame(done));
          const { canvas, lanes, painter } = page.chart;
          const lane = lanes.find((each) => each.core === core && each.pipe === pipe);
          const copy = new OffscreenCanvas(canvas.width, 20).getContext("2d");
          copy.drawImage(canvas, 0, -painter.y(lane));
          const { data } = copy.getImageData(0, 0, canvas.width, 20);
          return data.filter((red, at) => at % 4 === 0 && red === 0xb0 && data[at + 1] === 0x10).length;
        }""",
        [core, pipe],
    )


def point_at(page, op):
    """The middle of the op's first instruction, once it is drawn."""
    return page.evaluate(
        """async (op) => {
          await new Promise((done) => requestAnimationFrame(done));
          const { chart, launch } = page, event = launch.events.find((each) => each.site.op === op);
          const { x, y } = chart.canvas.getBoundingClientRect(), { painter } = chart;
          return [x + painter.x((event.start + event.end) / 2), y + painter.y(event.lane) + 10];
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
    page.select_option("#launches", index=0)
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


def test_the_page_opens_with_the_bottleneck_and_its_causes(open_page):
    make_stream(256, 1)[64](*arrays(64, 4096))
    page = open_page()
    sentence = (
        r"stream takes .*, limited by a single buffer: [\d.]+ times the bound, which memory bandwidth sets"
    )
    assert re.match(sentence, page.inner_text("#verdict"))
    page.click(".cause .link")
    assert "pl.load(" in page.inner_text("tr.chosen")
    assert re.search(r"AIV MTE2\s+loading from global memory", page.inner_text(".loads"))


def test_the_two_instructions_of_a_race_are_marked_and_joined(open_page, monkeypatch):
    monkeypatch.setattr(trace_file, "MOST_EVENTS", 30)  # one block of the four
    races_late[4](*arrays(4), 10)
    page = open_page()
    assert "These two race" in page.inner_text("#selection")
    assert "not a guaranteed one" in page.inner_text("#selection")
    assert page.evaluate("page.chart.marked.size") == 2
    assert fault_colour_in_row(page, "AIV2", "MTE2") and fault_colour_in_row(page, "AIV2", "MTE3")
    for number, pipe in enumerate(("MTE2", "MTE3")):
        page.locator(".finding > div > .link").nth(number).click()
        assert selected(page) == ["AIV2", pipe, 3] and "It races with" in page.inner_text("#selection")
    page.keyboard.press("ArrowRight")
    assert "It races with" not in page.inner_text("#selection")


def test_a_race_inside_a_vector_function_marks_its_call(open_page):
    races_inside[1]()
    page = open_page()
    assert "inside one instruction: store_and_reload" in page.inner_text("#selection")
    assert fault_colour_in_row(page, "AIV0", "V")
    page.locator(".finding > div", has_text="reloaded =").locator(".link").first.click()
    assert "reloaded = " in page.inner_text("tr.chosen") and selected(page) == ["AIV0", "V", 0]


def test_the_page_opens_on_the_launch_that_hangs_and_draws_its_wait(open_page):
    for count in range(1, 5):
        many[1](count)
    with pytest.raises(RuntimeFailure, match="deadlock"):
        stuck[1](*arrays())
    page = open_page()
    assert page.input_value("#launches").startswith("5. stuck, hangs")
    assert page.inner_text("#notice").startswith("This launch hangs")
    assert "sync_dst" in page.inner_text("#source tr.error")
    assert fault_colour_in_row(page, "AIV0", "MTE3") > 100  # that pipe ran no instruction
    page.click(".finding > div > .link")
    assert "Stuck for ever: it waits for flag 0 from MTE2" in page.inner_text("#selection")
    page.select_option("#launches", index=0)
    page.click("text=Launch 5 has an error")
    assert page.inner_text("h1") == "stuck"


def test_the_view_survives_back_and_a_reload(open_page, tmp_path):
    chain[1](*arrays())
    helped[1](*arrays())
    (tmp_path / "other.html").write_text("<!doctype html><meta charset=utf-8>another page")
    page = open_page()
    page.select_option("#launches", index=1)
    page.click("#tabs >> text=Stalls")
    for key in ("ArrowRight", "ArrowRight", "w", "w"):
        page.keyboard.press(key)
    view = page.evaluate(VIEW)
    assert view[:3] == ["helped", 1, "Stalls"] and view[3] > 0 and "pl.load" in view[5]
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    assert page.evaluate(VIEW) == view
    page.reload()
    assert page.evaluate(VIEW) == view
    page.click("#source >> text=pl.exp(")
    page.reload()
    assert "5 instructions marked" in page.inner_text("#selection")


def test_an_address_of_another_run_or_with_nonsense_does_no_harm(open_page):
    chain[1](*arrays())
    racy[1](*arrays())
    page = open_page("#launch=0123&tab=Memory")
    assert page.evaluate(VIEW)[:3] == ["racy", 1, "Findings"]
    open_page(f"#launch={page.evaluate('page.launches[0].id')}&tab=constructor&event=9&span=x&finding=-1")
    page.wait_for_selector("h1 >> text=chain")
    assert page.evaluate(VIEW)[:5] == ["chain", 0, "Summary", 0, 1777]


def test_a_helpers_line_is_one_row_with_its_callers_under_it(open_page, capsys):
    helped[1](*arrays())
    terminal = capsys.readouterr().err.partition("critical path:")[2].split()
    page = open_page()
    page.click("#tabs >> text=Critical path")
    rows = [text.split() for text in page.locator("#panel tr").all_inner_texts()]
    line = fetch.__code__.co_firstlineno + 1
    assert rows[1][:5] == [terminal[0], "AIV", "MTE2", "load", f":{line}"]
    assert sorted(row[1:3] for row in rows[2:4]) == [["from", f":{line + 10}"], ["from", f":{line + 13}"]]


def test_a_vector_function_opens_into_its_lines(open_page):
    squashed[2](*arrays(2))
    page = open_page()
    page.mouse.click(*point_at(page, "squash"))
    assert "Inside it, over all its calls: 50% vf.exp" in page.inner_text("#selection")
    page.click("#selection >> text=vf.exp")
    assert re.match(r"\s*\d+%\s+\d+%\s+\d+\s+power = vf.exp", page.inner_text("tr.chosen"))
    page.click("#tabs >> text=Critical path")
    page.click("#panel .inner >> text=vf.muls")
    assert "8 instructions marked" in page.inner_text("#selection")


def test_memory_names_each_tile_in_full_with_its_caller_and_the_free_ranges(open_page):
    helped[1](*arrays())
    page = open_page()
    page.click("#tabs >> text=Memory")
    tile, gap = page.locator(".space tr").all_inner_texts()[1:3]
    assert f"line {fetch.__code__.co_firstlineno + 6} via " in tile and "first_operands [1, 1024]" in tile
    assert gap.split() == ["0x01000", "28,672", "free"]
    page.click(".space .link")
    assert "first_operands = " in page.inner_text("tr.chosen")
    assert page.evaluate("panel.scrollWidth <= panel.clientWidth")


def test_the_keyboard_reaches_everything(open_page):
    helped[1](*arrays())
    chain[2](*arrays(2))
    many[1](1)
    page = open_page()
    page.focus("#launches")
    for key, kernel in (("ArrowDown", "chain"), ("ArrowDown", "many"), ("ArrowUp", "chain")):
        page.keyboard.press(key)
        assert (page.inner_text("h1"), focused(page)) == (kernel, "launches")
    page.focus("#chart")
    for key, pipe in (("ArrowRight", "MTE2"), ("ArrowDown", "V"), ("ArrowDown", "MTE3"), ("ArrowUp", "V")):
        page.keyboard.press(key)
        assert selected(page)[1] == pipe
    page.keyboard.press("Escape")
    for key in ("Tab", "End", "Enter"):
        page.keyboard.press(key)
    assert "pl.store(" in page.inner_text("#selection") and "2 instructions marked" in page.inner_text(
        "#selection"
    )
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert focused(page) == "Summary"
    page.locator(".balance button").first.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert focused(page).startswith("AIV1: 3 instructions") and "AIV1" in page.inner_text("#selection")


def test_marking_a_line_shows_it_and_says_what_there_is_not(open_page):
    chain[1](*arrays())
    page = open_page()
    page.evaluate("page.chart.view(1500, 50)")
    page.click("#source >> text=pl.load(tile, x, [pl")
    assert page.evaluate("page.chart.shows(page.launch.events[0])")
    assert "never stalls" in page.inner_text("#selection") and "longest stall" not in page.inner_text(
        "#selection"
    )
    for line, count in (("sync_src(", 2), ("sync_dst(", 2), ("order(pl.PipeType.V,", 1)):
        page.click(f"#source >> text={line}")
        assert f"This sync holds back {count} instruction" in page.inner_text("#selection")
    page.click("#selection >> text=the first")
    assert selected(page) == ["AIV0", "MTE3", 0]


def test_the_tooltip_covers_neither_the_chart_nor_the_strip(open_page):
    chain[1](*arrays())
    page = open_page()
    page.mouse.move(*point_at(page, "store"))
    tooltip, chart = (page.locator(name).bounding_box() for name in ("#tooltip", "#chart"))
    assert "for add" in page.inner_text("#tooltip")
    assert 0 <= tooltip["y"] and tooltip["y"] + tooltip["height"] <= chart["y"] + 1


def test_a_findings_prose_wraps_only_at_the_edge_of_its_tab(open_page):
    racy[1](*arrays())
    page = open_page()
    assert re.fullmatch(r"The store .* wait for MTE2\.", page.text_content(".finding p"))
    assert page.evaluate("panel.scrollWidth <= panel.clientWidth")
