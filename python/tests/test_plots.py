"""What every plot promises: PNG as well as SVG, all of its text in view, and no line hidden by another."""

import csv
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from conftest import labels_of, succeeds
from PIL import Image

# Okabe and Ito's first three.
COLOURS = [(0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00), (0x00, 0x9E, 0x73)]


def pixels_of(path):
    with Image.open(path) as picture:
        assert (picture.format, picture.mode) == ("PNG", "RGB")
        return np.asarray(picture).astype(int)


def has_a_clear_border(pixels):
    return (pixels[[0, -1]] == 255).all() and (pixels[:, [0, -1]] == 255).all()


def scan_of(names, column="value", values=range(20)):
    with open("t.csv", "w", encoding="utf8", newline="") as file:
        csv.writer(file).writerows([["key", column], *([name, value] for value in values for name in names)])
    for plot in "p.svg", "p.png":
        succeeds(f"scan max t.csv --by key --plot {plot}")


@pytest.mark.parametrize(
    ("line", "unit", "bands"),
    [
        ("lattice relax --steps 20 --plot", "energy units", 0),
        ("lattice measure --size 6 --coupling 2 -t 2,3 --plot", "energy units", 4),
        ("soil run --replicates 3 --plot", "carbon units", 2),
        ("soil run --depth 50 --map", "length units", 0),
        ("soil sweep --vary radius=20,30 --replicates 3 --paired --plot", "length units", 4),
        ("soil sensitivity --vary radius=20:30 --samples 16 --plot", "share of variance", 0),
    ],
)
def test_a_plot_is_png_or_svg_by_its_extension(here, line, unit, bands):
    assert succeeds(f"{line} a.svg") == succeeds(f"{line} a.PNG")
    svg, pixels = ET.parse("a.svg").getroot(), pixels_of("a.PNG")
    assert pixels.shape[:2] == (2 * int(svg.get("height")), 2 * int(svg.get("width")))
    assert has_a_clear_border(pixels) and (abs(pixels - COLOURS[0]).max(2) < 70).any()
    assert f"({unit})" in "".join(svg.itertext())
    # A band's key in the legend is a shape too.
    assert len(svg.findall(".//{*}polygon")) in (bands, 2 * bands)


def test_equal_lines_all_show(here):
    scan_of(["a", "b", "c"])
    within_the_axes = pixels_of("p.png")[:, :1000]
    for colour in COLOURS:
        assert (abs(within_the_axes - colour).max(2) < 40).sum() > 50, colour


def test_long_and_odd_names_stay_text_and_stay_in_view(here):
    names = ["</text><script>&amp;", "W" * 60, "a name of many words " * 5, "土壤", "bell\a", "$x^2$"]
    scan_of(names, column="a very long heading " * 6)
    assert {names[0], "土壤", "$x^2$"} <= labels_of("p.svg")
    assert "".join(ET.parse("p.svg").getroot().itertext()).count("W") == 60
    assert has_a_clear_border(pixels_of("p.png"))


@pytest.mark.parametrize(
    "values", [[7], [5, 5], [-1.7e308, 1.7e308], [0, 5e-324], [1e15, 1e15 + 0.125], [1, "inf"], ["nan", 1]]
)
def test_any_range_can_be_drawn(here, values):
    scan_of(["a"], values=values)
    numbers = [value for shape in ET.parse("p.svg").iter() for value in shape.attrib.values()]
    assert not any("NaN" in value or "inf" in value for value in numbers)
    assert has_a_clear_border(pixels_of("p.png"))
