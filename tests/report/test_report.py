import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import varilens as vl
from varilens.report import distributions, mode_shapes, write_report

HOSTILE = ["<script>alert(1)</script>", '"><img src=x>', "$\\frac{$ {{ 7 * 7 }}", "温度\x01"]


class Page(HTMLParser):
    def __init__(self, result, path, **options):
        super().__init__()
        self.tags, self.images, self.texts = set(), [], []
        write_report(result, path, **options)
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for name, value in attributes:
            if name in ("src", "href"):
                content = base64.b64decode(value.removeprefix("data:image/svg+xml;base64,"), validate=True)
                self.images.append(ElementTree.fromstring(content))

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_verdict_comes_first_and_names_stay_text(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((80, 4)), columns=HOSTILE)
    a, b, c, _ = X.to_numpy().T
    result = vl.analyze(X, pd.DataFrame({"<b>y</b>": 9 * (a - 0.5) * (b + c - 1) + c, "flat": 1.0}))
    page = Page(
        result, tmp_path / "report.html", title=HOSTILE[0], X=X, failures={3: "<script>\n</pre><script>"}
    )
    assert not page.tags & {"script", "link", "iframe"}
    order = ["Verdict", result.verdicts[0], "Which inputs matter", HOSTILE[1], "Predicted against actual"]
    places = [page.texts.index(text) for text in [*order, "Output distributions", "Failed runs"]]
    assert places == sorted(places)
    assert set(HOSTILE) < set(page.texts)
    assert f"{result.total_order[0, 1]:.3f}" in page.texts
    assert len(page.images) == 5
    assert HOSTILE[0] in "".join(page.images[0].itertext())


def test_a_large_result_stays_small_and_lists_every_output(tmp_path):
    shares = np.random.default_rng(0).dirichlet(np.full(100, 0.1), 200)
    result = vl.SobolResult(first_order=shares, total_order=shares, variance=np.ones(200), actual=shares)
    page = Page(result, tmp_path / "report.html")
    assert {*result.output_names, *result.input_names} < set(page.texts)
    assert (tmp_path / "report.html").stat().st_size < 1e6


@pytest.mark.parametrize("y", [np.ones(30), np.random.default_rng(1).random(30)], ids=["constant", "noise"])
def test_a_result_that_says_nothing_names_no_driver(y, tmp_path):
    result = vl.analyze(np.random.default_rng(0).random((30, 2)), y)
    page = Page(result, tmp_path / "report.html")
    assert result.verdict in page.texts
    assert not any("Driven by" in text for text in page.texts)


def test_a_histogram_counts_every_run():
    result = vl.SobolResult(first_order=[1], total_order=[1], actual=[*range(50), np.nan])
    assert sum(bar.get_height() for bar in distributions(result).axes[0].patches) == 50


def test_a_solid_is_drawn_by_its_surface():
    mesh = vl.Mesh([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]], [[0, 1, 2, 3], [1, 2, 3, 4]])
    solid = vl.models.elasticity(mesh, young=(1, 3), density=1, poisson=0.3, fixed={"z": 0})
    axes = mode_shapes(solid, k=2).axes[1]
    assert len(axes.collections[0].get_paths()) == 6
    drawn = float(re.search(r"frequency (.*)", axes.get_title())[1])
    assert drawn == pytest.approx(solid.frequencies([[2]], k=2)[0, 1], rel=1e-3)
