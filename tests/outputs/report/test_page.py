"""The report in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import evalkit
from tests.scenes import A, B, Found, Target, scene
from tests.writers import save_pt

LABELS = [1, 1, 0, 0, 0]
# At the thresholds 0, 0.5 and 1, with each AP worked out by hand.
PERFECT = [1, 1, 0, 0, 0]  # precision 1 up to recall 1
MIXED = [1, 0.5, 0.5, 0, 0]  # 1 up to recall 1/2, then down to 2/3 at recall 1: AP 11/12
BLIND = [0, 0, 0, 0, 0]  # 2/5 throughout
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
SETTLED = "async () => { for (const _ of Array(3)) await new Promise(requestAnimationFrame); }"
HOSTILE = "</script><b>"


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    logged = {
        "early": [("cat", 0, BLIND), ("cat", 10, MIXED), ("dog", 10, BLIND)],
        "late": [("cat", 10, BLIND), ("cat", 20, PERFECT), ("dog", 20, MIXED)],
    }
    for name, curves in logged.items():
        with evalkit.init("project", name, root=root) as run:
            for key, step, scores in curves:
                run.add_pr_curve(key, LABELS, scores, step, num_thresholds=3)
    return evalkit.report(root / "project", out=root)


def corners_of(line):
    """Read a drawn line back as shares of its chart's width and height."""
    numbers = np.array(re.findall(r"-?[\d.]+", line.get_attribute("d")), float).reshape(-1, 2)
    return numbers * [0.01, -0.01] + [0, 1]


def expect_overlay(page, precisions):
    page.locator("#overlay").scroll_into_view_if_needed()
    page.evaluate(SETTLED)
    drawn = [corners_of(line)[:, 1] for line in page.locator("#overlay .line").all()]
    assert drawn == [pytest.approx(line, abs=1e-4) for line in precisions]


def spot_on(chart, x, y):
    chart.scroll_into_view_if_needed()
    chart.page.evaluate(SETTLED)
    box = chart.locator("svg").bounding_box()
    return box["x"] + box["width"] * x, box["y"] + box["height"] * (1 - y)


def test_each_run_and_key_has_a_card_in_the_runs_colour(two_runs, opened):
    page = opened(two_runs)
    expect(page.locator(".card .key")).to_have_text(["cat", "cat", "dog", "dog"])
    expect(page.locator(".card .run")).to_have_text(["early", "late"] * 2)
    expect(page.locator(".card .ap")).to_have_text(["AP 0.917", "AP 1.000", "AP 0.400", "AP 0.917"])
    expect(page.locator(".card .line").first).to_have_attribute("d", "M100.00 60.00L100.00 33.33L50.00 0.00L0.00 0.00")
    expect(page.locator("#overlay .line")).to_have_count(2)
    strokes = "(lines) => lines.map((line) => getComputedStyle(line).stroke)"
    colours = page.locator("#overlay .line").evaluate_all(strokes)
    assert page.locator(".card .line").evaluate_all(strokes) == colours * 2 and len(set(colours)) == 2


def test_the_slider_shows_each_runs_latest_curve_up_to_its_step(two_runs, opened):
    page = opened(two_runs)
    expect_overlay(page, [[0.4, 2 / 3, 1, 1], [0.4, 1, 1, 1]])
    expect(page.locator("#legend > span")).to_have_text(["earlyAP 0.917 · step 10", "lateAP 1.000"])
    page.locator("#step").press("ArrowLeft")
    expect(page.locator("#stepper output")).to_have_text("10")
    expect_overlay(page, [[0.4, 2 / 3, 1, 1], [0.4, 0.4]])
    page.locator("#step").press("Home")
    expect_overlay(page, [[0.4, 0.4], []])
    expect(page.locator(".card .ap")).to_have_text(["AP 0.400", *["not logged yet"] * 3])


def test_a_card_chooses_the_overlays_key_and_a_run_can_be_hidden(two_runs, opened):
    page = opened(two_runs)
    page.locator(".card .key").last.click()
    expect_overlay(page, [[0.4, 0.4], [0.4, 2 / 3, 1, 1]])
    page.locator("#runs button", has_text="early").click()
    expect_overlay(page, [[0.4, 2 / 3, 1, 1]])
    expect(page.locator(".card .run")).to_have_text(["late", "late"])


def test_hovering_shows_the_threshold_the_rates_and_the_four_counts(two_runs, opened):
    page = opened(two_runs)
    expect(page.locator("#overlay .line")).to_have_count(2)
    page.mouse.move(*spot_on(page.locator("#overlay"), 0.97, 0.65))
    names = ["Threshold", "Precision", "Recall", "F1"]
    counts = ["True positives", "False positives", "True negatives", "False negatives"]
    expect(page.locator("#tooltip dt")).to_have_text(names + counts)
    expect(page.locator("#tooltip dd")).to_have_text(["0.5", "0.667", "1.000", "0.800", "2", "1", "2", "0"])
    expect(page.locator("#overlay .cursor")).to_have_attribute("d", "M100.00 33.33h0")
    page.mouse.move(*spot_on(page.locator(".card").first, 0.5, 0.95), steps=5)
    expect(page.locator("#tooltip dd")).to_have_text(["1", "1.000", "0.500", "0.667", "1", "0", "3", "1"])
    expect(page.locator("#tooltip")).to_be_visible()


def test_a_detector_has_no_true_negatives(opened, tmp_path):
    dump = save_pt(scene([Target(A), Target(B), Found(A)]), tmp_path / "run.pt")
    page = opened(evalkit.report(dump, out=tmp_path))
    page.mouse.move(*spot_on(page.locator(".card").first, 0.5, 0.95))
    expect(page.locator("#tooltip dd")).to_have_text(["0", "1.000", "0.500", "0.667", "1", "0", "undefined", "1"])


def test_the_class_table_sorts_and_the_filter_narrows_it_with_the_cards(two_runs, opened):
    page = opened(two_runs)
    names, aps = (page.locator(f"#class-table td:nth-child({place})") for place in (1, 4))
    expect(names).to_have_text(["dog", "dog", "cat", "cat"])
    for expected in (["0.400", "0.917", "0.917", "1.000"], ["1.000", "0.917", "0.917", "0.400"]):
        page.locator("#class-table").get_by_role("button", name="AP", exact=True).click()
        expect(aps).to_have_text(expected)
    page.get_by_label("Filter the classes").fill("DO")
    expect(aps).to_have_text(["0.917", "0.400"])
    expect(page.locator(".card .key")).to_have_text(["dog", "dog"])


def test_the_chart_over_steps_follows_the_chosen_figure(two_runs, opened):
    page = opened(two_runs)
    page.locator("#measure").select_option("AP of the curve chosen above")
    page.locator("#trend").scroll_into_view_if_needed()
    page.evaluate(SETTLED)
    for line, figures in zip(page.locator("#trend .line").all(), (["10", "0.9167"], ["20", "1.0000"]), strict=True):
        page.mouse.move(*spot_on(page.locator("#trend"), *corners_of(line)[-1]))
        expect(page.locator("#tooltip dd")).to_have_text(figures)


def test_dragging_zooms_a_chart(two_runs, opened):
    page = opened(two_runs)
    chart = page.locator("#overlay")
    page.mouse.move(*spot_on(chart, 0.49, 0.59))
    page.mouse.down()
    page.mouse.move(*spot_on(chart, 0.91, 0.91))
    page.mouse.up()
    expect(chart.locator(".x-ticks span")).to_have_text(["0.5", "0.6", "0.7", "0.8", "0.9"])
    chart.get_by_text("Reset zoom").click()
    expect(chart.locator(".x-ticks span")).to_have_text(["0", "0.2", "0.4", "0.6", "0.8", "1"])


def test_many_cards_are_shown_on_request(opened, tmp_path):
    with evalkit.init("project", "wide", root=tmp_path) as run:
        for index in range(40):
            run.add_pr_curve(f"class {index}", [index > 0] * 2, [0.3, 0.6])
    page = opened(evalkit.report(run.folder, out=tmp_path))
    expect(page.locator(".card .ap").first).to_have_text("no positives")
    page.locator("#more-cards").click()
    expect(page.locator(".card")).to_have_count(40)
    page.locator(".card").last.scroll_into_view_if_needed()
    expect(page.locator(".card .dots").last).to_have_attribute("d", "M100.00 0.00h0")


def test_names_stay_text(opened, tmp_path):
    dump = scene([Target(A), Target(B), Found(A)]) | {"class_names": [HOSTILE], "n_classes": 1}
    path = save_pt(dump, tmp_path / "<b>.pt")
    with evalkit.init(HOSTILE, HOSTILE, root=tmp_path) as run:
        run.add_pr_curve(HOSTILE, LABELS, MIXED)
        run.add_result("<!--<script><b>", evalkit.evaluate(path))
    page = opened(evalkit.report(run.folder, out=tmp_path))
    page.mouse.move(*spot_on(page.locator(".card").first, 0.5, 0.5))
    for selector in ("h1", ".card .key", ".card .run", "#key option", "#tooltip strong", "#settings .run"):
        expect(page.locator(selector).first).to_have_text(HOSTILE)
    expect(page.locator("#settings dd").first).to_have_text("<b>.pt")
    expect(page.locator("b")).to_have_text(["AP 0.917"])


def test_every_section_of_a_summary_is_shown(cli, opened, sample_data, tmp_path):
    worse, flags = sample_data / "dump_worse.pt", ("--no-plots", "--json")
    made = {command: cli(command, worse, *flags).json for command in ("eval", "ap", "sweep", "explain")}
    assert cli("gate", worse, "--baseline", sample_data / "dump.pt", "--no-plots").code == 1
    assert cli("report", "evalkit-out").code == 0
    page = opened(tmp_path / "evalkit-out/dump_worse/report.html", **PHONE)
    expect(page.locator("#runs button")).to_have_text(["dump_worse"])
    expect(page.locator("#gate .verdict strong")).to_contain_text("Gate failed")
    expect(page.locator("#warnings")).to_contain_text(made["ap"]["warnings"][0])
    firsts = {
        "overview": f"{made['eval']['pr_curve']['max_f1']:.3f}",
        "oks": f"{made['eval']['oks']['oks']:.3f}",
        "ap": f"{made['ap']['ap']['bbox']['AP']:.3f}",
        "sweep": f"{made['sweep']['sweep']['best']['nms_iou_threshold']:g}",
    }
    for section, text in firsts.items():
        expect(page.locator(f"#{section} .tile strong").first).to_have_text(text)
    expect(page.locator("#explain .advice")).to_contain_text(made["explain"]["explain"]["advice"])
    expect(page.locator("#settings")).to_contain_text("nms_iou_threshold")
    expect(page.locator(".panel .chart > svg")).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.locator("#oks").get_by_role("button", name="Count").click()
    counts = sorted(point["count"] for point in made["eval"]["oks"]["keypoints"])
    expect(page.locator("#oks td:last-child")).to_have_text(list(map(str, counts)))


def test_a_gate_without_a_verdict_does_not_look_like_one(cli, opened, tmp_path):
    assert cli("gate", "absent.pt", "--min", "max_f1=0.5", "--out", "out").code == 2
    page = opened(evalkit.report("out/gate.json", out=tmp_path))
    expect(page.locator("#gate .verdict")).to_contain_text("No verdict absent.pt")


def test_a_tap_shows_the_counts_on_a_phone(two_runs, opened):
    page = opened(two_runs, **PHONE)
    page.touchscreen.tap(*spot_on(page.locator(".card").first, 0.5, 0.95))
    expect(page.locator("#tooltip")).to_be_visible()
    expect(page.locator("#tooltip dd").first).to_have_text("1")


def test_without_plots_the_cards_stay(two_runs, cli, opened, tmp_path):
    assert cli("report", two_runs.parent / "project", "--no-plots", "--out", "plain.html").code == 0
    page = opened(tmp_path / "plain.html")
    expect(page.locator(".card .ap").first).to_have_text("AP 0.917")
    expect(page.locator("#overlay")).to_be_hidden()
