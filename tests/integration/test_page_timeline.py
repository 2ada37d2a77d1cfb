"""The page's timeline and the agent's picker, on made profiles whose times are known."""

from selenium.webdriver import Keys

from tests.support.agent import serving
from tests.support.made_pprof import Sample, made_pprof, slices_comment
from tests.support.pictures import PLAIN, in_both_browsers, tint
from tests.support.processes import wait_until
from tests.support.servers import LOOPBACK

START_S = 1_699_999_200  # 2023-11-15 03:30:00 in the browsers' time zone
# In pixels, as time_chart.js has them.
LEFT, BARS, HEAT_BOTTOM, CELL_HEIGHT = 66, 40, 104, 6


def sliced(frames, counts, **more):
    return Sample(frames, sum(counts), slices=tuple(counts), **more)


def stalling():
    """Ten seconds of steady `serve`, and a `rehash` in another thread from 3.2 s to 3.4 s."""
    samples = [
        sliced(["main", "serve"], [10] * 100, labels={"thread": "server"}),
        sliced(["main", "rehash"], [0] * 32 + [40, 20], labels={"thread": "cron"}),
    ]
    return made_pprof(samples, [slices_comment(100, (START_S, 10))], start_s=START_S)


class Chart:
    """Places on the canvas of a ten-second timeline."""

    def __init__(self, page):
        self.page, self.box = page, page.find("#timeline canvas").rect

    def bar(self, second):
        return LEFT + (self.box["width"] - LEFT) * second / 10, BARS - 2

    def cell(self, second, tenth):
        return self.bar(second + 0.5)[0], HEAT_BOTTOM - (tenth + 0.6) * CELL_HEIGHT

    def colour(self, place):
        return self.page.colour_of("#timeline canvas", *place)

    def drag(self, *places):
        start, end = ((self.box["x"] + x, self.box["y"] + y) for x, y in places)
        self.page.use_mouse(start, "pointerDown", end, "pointerUp")


@in_both_browsers
def test_a_drag_narrows_the_graph_and_the_table_and_is_kept_in_the_address(show):
    page = show(stalling())
    assert page.texts("#when, #zone") == ["2023-11-15 03:30:00.0 – 03:30:10.0", "UTC+05:30"]
    chart = Chart(page)
    greens = [chart.colour(chart.cell(3, tenth))[1] for tenth in (2, 3, 4, 5)]
    assert greens[0] < greens[1] < greens[2] == greens[3], "hotter is redder"
    chart.drag(chart.cell(3, 3), chart.cell(3, 2))
    assert page.driver.current_url.endswith(
        "#since=2023-11-14T22:00:03.200Z&until=2023-11-14T22:00:03.400Z"
    )
    page.driver.refresh()
    assert page.texts("#when, #length") == ["2023-11-15 03:30:03.2 – 03:30:03.4", "200 ms"]
    assert page.text("#selected") == "80 samples · 80 ms · 7.55% of the profile"
    assert page.rows()["rehash"][0].endswith("75.00%") and page.name_at(0.7, 3) == "rehash"
    chart.drag(chart.bar(5.05), chart.bar(6.95))
    assert page.text("#selected").startswith("200 samples") and "rehash" not in page.rows()
    page.go_back()
    assert page.text("#length") == "200 ms"
    page.find("#whole").click()
    assert page.text("#selected") == "1,060 samples · 1.06 s"


def test_a_selection_is_compared_with_the_rest_for_each_second(show):
    page = show(stalling())
    page.press("w", Keys.UP, *[Keys.RIGHT] * 3, Keys.UP, Keys.UP)
    page.press_shifted(Keys.UP)
    page.press("c")
    page.driver.refresh()
    assert page.texts("#selected > *")[:2] == ["4.0 times more", "100 ms/s → 400 ms/s"]
    assert page.texts("th")[1:3] == ["Rest", "Selection"]
    changes = {name: cells[4] for name, cells in page.rows().items()}
    assert changes == {"rehash": "new", "main": "4.0 times more", "serve": "within noise"}
    assert [tint(page.colour_at(x, 3)) for x in (0.2, 0.8)] == ["red", "grey"]
    page.press(Keys.ESCAPE)
    assert page.texts("th")[1] == "Self" and "#since" not in page.driver.current_url


def test_the_timeline_follows_the_search_and_the_filters(show):
    page = show(stalling())
    chart = Chart(page)
    page.press("/", "rehash")
    places = chart.bar(3.25), chart.cell(3, 2), chart.bar(3.55), chart.cell(3, 5)
    assert [tint(chart.colour(each)) for each in places] == ["purple", "purple", "grey", "grey"]
    page.press(Keys.ESCAPE)
    page.choose("#thread", "server")
    assert chart.colour(chart.cell(3, 2)) == chart.colour(chart.cell(3, 5))


def test_a_long_wait_is_cut_and_a_gap_is_not_taken_for_idleness(show):
    """Seconds 4 to 8 were not recorded."""
    counts = [100_000] * 40 + [0] * 40 + [100_000] * 20
    comments = [
        slices_comment(100, (START_S, 4), (START_S + 8, 2)),
        "#bpfprof.fact.count_unit=microseconds",
    ]
    page = show(made_pprof([sliced(["main"], counts, period_ns=1000)], comments, start_s=START_S))
    chart = Chart(page)
    assert page.text("#length") == "only 6.00 s recorded" and not chart.colour(chart.cell(5, 5))[3]
    chart.drag(chart.cell(3, 5), chart.cell(6, 0))
    assert page.text("#tooltip") == "03:30:06.0 – 03:30:06.1not recorded"
    assert page.text("#selected") == "500 ms · 8.33% of the profile"
    page.find("#against").click()
    assert page.texts("#selected > *")[1] == "1.00 s/s → 1.00 s/s"


def test_only_a_single_profile_with_slices_has_a_timeline(show):
    for profiles in ([PLAIN], [stalling(), stalling()]):
        page = show(*profiles)
        page.press("w", "c")
        assert not page.find("#timeline").is_displayed()


@in_both_browsers
def test_the_agents_picker_goes_to_any_time_that_is_held(
    visit, pin_dir, start_busy, chain, tmp_path
):
    """The folder has one window from years ago. The agent's time zone is not the browser's."""
    (tmp_path / "bpfprof-20231114T220000.000Z.pb.gz").write_bytes(stalling())
    busy = start_busy(chain, 120).pid
    with serving("--pin-dir", pin_dir, "-p", busy, "-F", 999, "--output-dir", tmp_path) as agent:
        wait_until(lambda: b'"spin"' in agent.get("/"), "the agent to have a sample")
        page = visit(f"http://{LOOPBACK}:{agent.port}/?seconds=60#invert=1")

        def enter(since, until):
            script = "document.querySelector(arguments[0]).value = `2023-11-15T${arguments[1]}`"
            page.run(script, "#since", since), page.run(script, "#until", until)
            page.find("#load").click()

        assert "spin" in page.rows(), page.run("return document.body.innerText")
        assert page.text("#held") == "Held since 2023-11-15 03:30:00 UTC+05:30"
        enter("03:30:10", "03:30:00")
        assert "comes after" in page.find("#until").get_property("validationMessage")
        page.leave_by(lambda: enter("03:30:00", "03:30:10"))
        assert page.text("#selected").startswith("1,060 samples")
        assert page.name_at(0.5, 1) == "serve" and page.find("#earlier").get_property("disabled")
        chart = Chart(page)
        chart.drag(chart.cell(3, 2), chart.cell(3, 3))
        page.leave_by(page.find("#load").click)
        assert page.text("#when") == "2023-11-15 03:30:03.0 – 03:30:04.0"
        page.leave_by(page.find("#earlier").click)
        assert list(page.rows()) == ["serve", "main"]
        page.leave_by(lambda: enter("03:30:10", "03:30:20"))
        assert page.text(".remarks li").startswith("Nothing is held") and page.rows() == {}
        assert all("404" in text for text in page.complaints())
        page.leave_by(page.find("#earlier").click)
        assert "rehash" in page.rows()
        page.leave_by(lambda: page.choose("#latest", "Hour"))
        assert "spin" in page.rows() and page.driver.current_url.endswith("/?since=1h#invert=1")
