"""report.html in Chromium. Every test also demands no console error and no request."""

# ruff: noqa: RUF001

import shlex
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import ROOT, needs
from support.reported import GPU, OLD_WEBGPU, WEBGPU, mixed, model, node, thirteen_failures
from support.synthetic import DEVICE, Workspace, check, detail, large, results, sweep

from gpudiff.results.model import CaseEntry, Diagnosis
from gpudiff.results.nodes import WHOLE_MODEL
from gpudiff.results.store import load

MARKUP = "</script><!--<script><img src=x onerror=alert(1)>'\"$&/*data*/"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which(playwright.chromium.executable_path)
        needs(path, "Chromium")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    page, faults, url = browser.new_page(), [], (tmp_path / "report.html").as_uri()
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))

    def show(*runs, before=None):
        work = Workspace(tmp_path)
        if before:
            work.accept(before)
        work.report(*runs, flags=["--baseline", work.baseline] if before else [])
        page.goto(url)
        return page

    yield show
    page.close()
    assert not faults


def test_first_screen_says_what_is_wrong_where_and_whether_it_is_new(show):
    page = show(results(sweep([3]) + sweep([3], device=GPU)), before=results(sweep([3]) + sweep(device=GPU)))
    expect(page.locator("h1")).to_contain_text("The gate fails")
    expect(page.locator(".findings li")).to_contain_text([f"new failuresum/tree on {GPU}", "known failure"])
    expect(page.locator(".result .tag")).to_have_text(["1 known", "1 new"])
    expect(page.locator(".matrix")).to_be_in_viewport()


def test_a_quick_run_says_what_it_left_undone(show):
    run = results(sweep([3]), effort="quick")
    run.kernels[0].uncrossed = ["2^16 rows"]
    page = show(run)
    expect(page.locator("#gaps")).to_contain_text("No check goes beyond 2^16 rows. --effort quick does not try to")
    page.locator(".findings a").click()
    expect(page.locator("#check")).to_contain_text("try this kernel alone, with -k")


def test_search_and_filters(show):
    page = show(mixed())
    names = page.locator(".matrix tbody th a:first-child")
    for name, value, left in [
        ("status", "fail", ["sum / tree"]),
        ("status", "caught", ["sum / known"]),
        ("status", "skip", ["gelu / half"]),
        ("status", "unchecked", ["sum / warp"]),
        ("device", GPU, ["sum / tree"]),
        ("op", "gelu", ["gelu / half"]),
        ("dtype", "f16", ["gelu / half"]),
    ]:
        page.get_by_label(f"Filter by {name}").select_option(value)
        expect(names).to_have_text(left)
        page.get_by_label(f"Filter by {name}").select_option("")
    page.get_by_label("Search kernels").fill("no such thing")
    expect(page.get_by_text("No kernel matches")).to_be_visible()


def test_a_failure_in_full(show):
    page = show(mixed())
    page.locator(".findings a").click()
    expect(page.locator("main")).to_contain_text("1 wrong on ordinary inputs, 1 wrong under stress")
    expect(page.locator(".cell")).to_have_count(32 * 64)
    expect(page.locator(".cell.over")).to_have_count(1)
    expect(page.locator(".column")).to_have_count(2)
    expect(page.locator(".elements td")).to_have_text(["y[999, 4095]", "0.25", "0.5", "± 0.005", "50×"])
    expect(page.locator(".command code")).to_have_text(
        f"gpudiff run cases/sum.yaml --only 'sum/tree/n=10/normal@{DEVICE}'"
    )
    expect(page.locator("#source")).to_contain_text("kernel void tree")
    expect(page.locator(".chip.fail:not(.some)")).to_have_text(["✕10", "✕11", "✕outlier"])
    expect(page.locator("#differential td")).to_contain_text(["n=10", GPU, DEVICE])
    page.locator(".chip", has_text="outlier").click()
    expect(page.locator("#check h3")).to_contain_text("under stress")
    page.reload()
    expect(page.locator("#check h3")).to_contain_text("under stress")


def test_passing_skipped_weak_and_unchecked_kernels(show):
    page = show(mixed())
    for reason in "the device has no f16", "the budget is unbounded", "install the CUDA extra":
        expect(page.locator("#gaps")).to_contain_text(reason)
    page.locator(".matrix").get_by_text("half").click()
    expect(page.locator("main > dl")).to_contain_text("simulated")
    expect(page.locator("main > dl")).to_contain_text("precision: {accumulate: f16}")
    expect(page.locator(".tabs + .lead")).to_contain_text("ran in f32")
    expect(page.locator("#accuracy figure .marks")).to_have_count(2)
    expect(page.locator("#accuracy td")).to_have_text([DEVICE, "–", "20", "2 ULP"])


def test_diagnosis_and_each_machine_s_seed(show):
    smallest = check(0, "fail", detail=detail(1, 1))
    found = Diagnosis("sum", "tree", DEVICE, "value", smallest, check(2), ["fails only where n is odd"])
    other = Diagnosis("sum", "tree", DEVICE, "crash", hints=["of another kind of failure"])
    page = show(results(sweep(device=GPU)), results(sweep([3]), seed=7, diagnoses=[other, found]))
    page.locator(".result.fail").click()
    expect(page.locator("#check")).to_contain_text("fails only where n is odd")
    expect(page.locator(".command")).to_contain_text(f"n=0/normal@{DEVICE}' --seed 7")
    expect(page.locator("#differential")).to_have_count(0)  # the devices saw different data
    page.locator("#check").get_by_text("n=2").click()
    expect(page.locator("#check h3")).to_contain_text("Passes")


def test_keyboard_alone(show):
    page = show(mixed())
    page.keyboard.press("/")
    page.keyboard.type("known")
    for _ in range(5):  # past the four filters
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("sum / known")
    expect(page.locator("h1")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Search kernels")).to_have_value("known")


def test_every_link_at_a_narrow_width(show):
    page = show(mixed())
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for link in set(page.locator("main a").evaluate_all("links => links.map(link => link.href)")):
        page.goto(link)
        page.reload()
        expect(page.locator("h1")).to_be_visible()
        expect(page.locator(".notice")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_light_and_dark(show):
    page = show(results([]))
    expect(page.locator("h1")).to_contain_text("Nothing was checked")
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.get_by_text("Light / dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_markup_stays_text(show):
    run = results([check(1, "fail", kernel=MARKUP, reason="compile", message=MARKUP)], sources={MARKUP: MARKUP})
    run.cases = [CaseEntry("sum", MARKUP, "sum", title=MARKUP, origin="javascript:alert(1)")]
    run.kernels[0].sources, run.kernels[0].note = [MARKUP], MARKUP
    page = show(run)
    page.locator(".result").click()
    for selector in "h1", "h1 + .lead", "main > dl", ".message", "summary", ".source":
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert shlex.split(page.locator(".command code").text_content())[2:] == [MARKUP, "--only", run.checks[0].id]
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)


def test_fifty_thousand_checks(show, tmp_path):
    run = large(cases=25, kernels=5, devices=4, sizes=100)
    for number, each in enumerate(run.checks[::2]):
        each.status, each.reason, each.message = "fail", "compile", f"{number} {'long log ' * 30}"
    page = show(run)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    expect(page.locator("h1 + .lead")).to_contain_text("50,000 checks")
    page.locator("#kernels .more").click()
    page.locator(".result").last.click()
    expect(page.locator(".message")).to_contain_text("long log")


def test_each_failure_is_new_or_known(show):
    sizes = range(1, 44)
    page = show(results(sweep(range(1, 10), sizes)), before=results(sweep([1, 2], sizes)))
    expect(page.locator(".result .tag")).to_have_text(["7 new", "2 known"])
    page.locator(".result").click()
    expect(page.locator("#check h3 .tag").first).to_have_text("new")
    page.locator("#failures .more").click()
    expect(page.locator("#failures .tag")).to_have_text(["new"] * 7 + ["known"] * 2)


def test_devices_are_compared_on_shared_checks(show):
    def checks(kernel, device, sizes, factor=1):
        return [check(n, kernel=kernel, device=device, ulp=float(n * factor)) for n in sizes]

    equal = [*checks("equal", DEVICE, range(1, 61)), *checks("equal", GPU, [1, 4])]
    unequal = [*checks("unequal", DEVICE, range(1, 9), factor=3), *checks("unequal", GPU, [1, 4])]
    unequal.append(check(5, "fail", kernel="unequal", device=GPU))
    page = show(results([*equal, check(70, kernel="equal", values="huge", stress=True, ulp=1e30), *unequal]))
    page.get_by_role("link", name="sum / equal").click()
    lead = page.locator("#accuracy .lead")
    expect(lead).to_contain_text(f"{DEVICE} and {GPU} are equally accurate")
    expect(lead).to_contain_text("grows most with n: 8.3 ULP where n ≤ 20, and 50 ULP where n ≥ 41")
    expect(page.locator("#accuracy tbody tr").last.locator("td")).to_have_text([GPU, "–", "2", "2 ULP", "2 ULP"])
    ticks = page.locator("#accuracy figure").last.locator("text[text-anchor=end]")
    expect(ticks).to_have_text(["off scale", "1", "10", "100", "≈ 0"])
    page.go_back()
    page.get_by_role("link", name="sum / unequal").click()
    expect(lead).to_contain_text(f"{GPU} is the most accurate: the error of {DEVICE} is 3 times as large")
    expect(lead).to_contain_text(f"This leaves out 1 failure on {GPU}.")


def test_the_sweep_counts_shrunk_checks_and_no_skips(show):
    found = Diagnosis("sum", "tree", DEVICE, "value", check(1, "fail", values="zeros"))
    page = show(results([*sweep([3], [1, 2, 3]), check(3, "skip", values="huge")], diagnoses=[found]))
    page.locator(".result").click()
    expect(page.locator("#sweep dd").first.locator(".chip")).to_have_text(["✕11/2", "✓2", "✕3"])


def test_the_first_screen_ranks_every_finding(show):
    page = show(thirteen_failures())
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.locator(".findings a")).to_have_text([f"sum/k{i}" for i in reversed(range(13))])
    expect(page.locator(".harm").first).to_have_text("53,000× the budget")
    expect(page.locator(".harm").last).to_have_text("1.3× the budget")
    expect(page.locator("#by-device li")).to_have_text([f"{DEVICE}13 failing"])
    for part in ".findings li:last-child", "#by-device li", "#findings h2:has-text('The budget is')":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [400, 1280, 1920])
def test_no_cell_is_empty_or_cut_off(show, width):
    devices = [f"onnxruntime-1.{n}.0.dev20251031004:webgpu" for n in range(20, 29)]
    checks = [check(1, "fail", kernel="runtime", device=device) for device in devices]
    page = show(results([*checks, *(check(1, "fail", kernel=f"k{i}") for i in range(40))]))
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    expect(page.locator("#kernels .result")).to_have_count(49)
    expect(page.locator(".absent")).to_have_count(0)
    beyond = "cell => cell.getBoundingClientRect().right > cell.closest('.card').getBoundingClientRect().right"
    assert page.locator("td").evaluate_all(f"cells => cells.filter({beyond}).length") == 0
    page.get_by_role("link", name="sum / k39").scroll_into_view_if_needed()
    expect(page.locator(".matrix thead th", has_text=DEVICE)).to_be_in_viewport()


def test_a_link_to_what_the_report_lacks(show):
    page = show(mixed())
    for fragment, text in [
        ("kernel=sum/tree&device=cuda:0", "no check of this kernel on cuda:0"),
        (f"kernel=sum/tree&device={DEVICE}&check=n%3D99/normal", "no check n=99/normal"),
        ("kernel=sum/gone", "no kernel sum/gone"),
    ]:
        page.goto(f"{page.url.partition('#')[0]}#{fragment}")
        expect(page.get_by_role("alert")).to_contain_text(text)
        expect(page.locator("#check")).to_have_count(0)


def test_searches_and_filters_open_what_they_name(show):
    ggml = {"kernel": "ggml", "device": "ggml:cpu"}
    checks = [check(1, "fail", **ggml), check(2, "fail", dtype="f16", **ggml), check(3, dtype="bf16", **ggml)]
    page = show(results([*checks, check(1, kernel="runtime", device=WEBGPU, dtype="f16")]))
    for text, left in ("webgpu", "sum / runtime"), ("ggml f16", "sum / ggml"):
        page.get_by_label("Search kernels").fill(text)
        expect(page.locator(".matrix tbody th")).to_have_text([left])
    expect(page.locator(".result")).to_contain_text("1 of 1")
    page.get_by_label("Search kernels").fill("ggml")
    for dtype, point in ("f16", "n=2"), ("bf16", "n=3"):
        page.get_by_label("Filter by dtype").select_option(dtype)
        page.locator(".result").click()
        expect(page.locator("#check dd").first).to_contain_text(point)
        page.go_back()


def test_show_more_and_back_keep_the_place(show):
    page = show(results([check(1, kernel=f"k{i}") for i in range(80)]))
    page.locator("#kernels .more").press("Enter")
    expect(page.locator(".matrix tbody tr").nth(10)).to_be_focused()
    link = page.get_by_role("link", name="sum / k70")
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    assert top > 1000
    for back in page.go_back, page.locator(".back").click:
        link.click()
        expect(page.locator("h1")).to_contain_text("k70")
        back()
        expect(link).to_be_focused()
        assert page.evaluate("scrollY") == top


def test_indices_small_excesses_and_the_nearest_pass(show):
    where = detail()
    where.shape = [10, 100, 4096]
    smallest = check(7, "fail", worst=1.02, detail=where)
    found = Diagnosis("sum", "tree", DEVICE, "value", smallest, check(6))
    page = show(results([smallest], diagnoses=[found]))
    expect(page.locator(".harm")).to_have_text("1.02× the budget")
    page.locator(".result").click()
    expect(page.locator("#check")).to_contain_text("at worst 1.02× the budget")
    expect(page.locator("#check mark")).to_have_text(["n=6"])
    expect(page.locator("figcaption").first).to_contain_text("Where y is wrong shape 10 × 100 × 4096")
    page.locator(".cell.over").hover()
    expect(page.locator(".readout")).to_have_text("y[9, 68, 4032] to y[9, 99, 4095]: up to 100× the budget")


def test_not_checked_leads_to_its_reasons(show):
    run = mixed()
    run.checks += [check(1, "skip", case="gelu", kernel="half", device=GPU, reason="it lacks cl_khr_fp16")]
    run.kernels[2].uncrossed, run.kernels[2].not_large = ["2^16 groups"], "too little memory"
    page = show(run)
    for link, reason in [
        ("1 kernel not checked", "install the CUDA extra"),
        ("Not checked 1 skipped", "it lacks cl_khr_fp16"),
        ("Not checked 1 skipped", "where 32-bit offsets wrap (too little memory)"),
        ("Not checked 1 skipped", "No check goes beyond 2^16 groups"),
    ]:
        page.get_by_role("link", name=link).click()
        expect(page.locator("#gaps").get_by_text(reason)).to_be_in_viewport()
        page.go_back()


def test_a_model(show):
    page = show(model(nodes=3000))
    expect(page.locator(".findings li")).to_contain_text("the error enters at /layer.7 (Softmax); it reaches")
    expect(page.locator("#incidents")).to_contain_text("it hung once")
    expect(page.locator("#advice td")).to_have_text(
        ["model/onnxruntime", OLD_WEBGPU, "precision: {intermediates: f16}"]
    )
    page.locator(".findings a").click()
    expect(page.locator(".tabs + .lead")).to_have_text("3,000 nodes: 3 wrong, 2,996 right, 1 not judged.")
    expect(page.locator(".cause h3")).to_contain_text(["2 Softmax nodes", "1 MatMul node"])
    expect(page.locator(".cause").first).to_contain_text("The error enters at/layer.7")
    expect(page.locator(".cause")).to_contain_text(["logits is off by up to 45%", "Not known"])
    assert page.locator(".strip a").count() <= 160
    expect(page.locator(".strip .entry")).to_have_attribute("title", "/layer.7 (Softmax): 7×")
    expect(page.locator("#gaps")).to_contain_text("fell back to the CPU")
    page.get_by_label("Filter nodes").select_option("Wrong")
    expect(page.locator("#nodes td:first-child")).to_have_text(["7", "20", "27"])
    page.get_by_label("Search nodes").fill("matmul")
    page.locator("#nodes td a").click()
    expect(page.locator("#check")).to_be_in_viewport()
    expect(page.locator("#check")).to_contain_text("/layer.20 (MatMul)")
    assert shlex.split(page.locator(".command code").text_content())[3:] == [
        *("--only", f"model/onnxruntime/batch=2/given//layer.20@{OLD_WEBGPU}"),
        *("--inputs", "padded.npz", "--with", "onnxruntime-webgpu==1.25.0"),
    ]


def test_a_model_that_does_not_run_and_markup_in_a_node(show):
    crash = node(WHOLE_MODEL, "model", WEBGPU, "fail", reason="crash", worst=None, message="out of memory")
    marked = node(MARKUP, MARKUP, OLD_WEBGPU, "fail", reason="value", worst=20.0)
    page = show(results([crash, marked]))
    expect(page.locator(".findings li")).to_contain_text([MARKUP, "the model does not runout of memory"])
    page.locator(".findings a").first.click()
    for selector in ".cause", "#nodes", "#check":
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert shlex.split(page.locator(".command code").text_content())[-1] == marked.id
    page.locator(".tab", has_text=WEBGPU).click()
    expect(page.locator(".tabs + .lead")).to_have_text("The model did not run: the driver crashed.")


def test_releases_side_by_side_with_their_precision(show):
    devices = [WEBGPU, OLD_WEBGPU, "onnxruntime-1.9.0:webgpu"]
    same = [check(1, "fail", kernel="same", device=device) for device in devices]
    fixed = [check(1, "fail" if d == OLD_WEBGPU else "pass", kernel="fixed", device=d, dtype="f16") for d in devices]
    run = results([*same, *fixed, check(1, "fail", kernel="on one", device=WEBGPU)])
    for device in run.devices[1:]:
        device.release = "onnxruntime-webgpu"
    run.kernels[1].measured = {WEBGPU: "f32", devices[2]: "mixed"}
    page = show(run)
    expect(page.locator("#releases")).to_contain_text("1 of 2 kernels differs among 3 releases")
    expect(page.locator("#releases th")).to_have_text(["Kernel", *reversed(devices), "sum / fixed"])
    expect(page.locator("#releases td")).to_contain_text(["steps in the tensors' type", "1 of 1", "f32 in every step"])


def test_results_of_the_first_release(show):
    page = show(load(ROOT / "tests/stored/format-1/results.json"))
    expect(page.locator("h1 + .lead")).to_contain_text("76 checks")
    page.locator(".result").first.click()
    expect(page.locator("#check .cell.over").first).to_be_visible()
    expect(page.locator("#accuracy")).to_contain_text("ULP")


def test_growth_is_not_read_across_dtypes(show):
    checks = [check(n, ulp=900.0 if n > 40 else 1.0) for n in range(1, 61)]
    for each in checks:
        each.point["W"] = "f16" if each.ulp > 1 else "f32"
    page = show(results(checks))
    page.locator(".result").click()
    expect(page.locator("#accuracy")).to_contain_text("with W=f32, the typical error at large sizes is less than twice")


def test_the_nearest_pass_is_set_against_the_smallest_failure_and_reasons_are_searched(show):
    opened, smallest, nearest = check(90, "fail", reason="overrun"), check(6, "fail", reason="overrun"), check(5)
    opened.point["m"], smallest.point["m"], nearest.point["m"] = 7, 1, 1
    found = Diagnosis("sum", "tree", DEVICE, "overrun", smallest, nearest)
    page = show(results([opened, check(1, kernel="other")], diagnoses=[found]))
    page.fill("input[type=search]", "overrun")
    expect(page.locator("#kernels [role=status]")).to_have_text("1 of 2 kernels")
    page.goto(f"{page.url.partition('#')[0]}#kernel=sum/tree&device={DEVICE}&check=n%3D90/normal")
    expect(page.locator("#check mark")).to_have_text(["n=5"])
