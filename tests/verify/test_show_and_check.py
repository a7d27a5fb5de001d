import itertools
import json
import re
import subprocess
import sys

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from hiergen.compiler.options import Options, Shape
from hiergen.compiler.overview import describe
from hiergen.compiler.plot import draw
from hiergen.verify import check

EDGES = (
    "parent,child\nanimal,canine\ncanine,dog\ncanine,wolf\nanimal,gull\nplant,oak\n"
    "plant,fir\n"
)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "life.csv"
    path.write_text(EDGES)
    return path


@pytest.fixture
def odd_source(source):
    path = source.with_name("odd.csv")
    path.write_text(
        "id,parent_id,name\n1,,Bird\n2,1,crane\n3,,tool\n4,3,crane\n5,3,bird\n"
        "6,99,lost\n7,1,drone\n7,3,drone\n"
    )
    return path


def test_show_prints_counts_the_condensed_tree_and_parameters(hiergen, source):
    shown = hiergen("show", source, "--in-features", 9)
    assert shown.status == 0
    assert "5 classes, 4 concepts, height 3" in shown.out
    assert "a flat layer's 50" in shown.out
    assert (
        "      5  root\n      3    animal (gull)\n      2      canine (dog, wolf)\n"
        "      2    plant (oak, fir)\n\n0 warnings\n"
    ) in shown.out


def test_show_lists_every_warning(hiergen, source):
    source.write_text(EDGES + "".join(f"canine,d{n}\nplant,d{n}\n" for n in range(9)))
    assert hiergen("show", source).out.count("is dropped") == 9
    facts = json.loads(hiergen("show", source, "--json").out)
    assert [warning["kind"] for warning in facts["warnings"]] == ["dropped-edge"] * 9
    assert facts["condensed_tree"][1] == {
        "id": "animal",
        "name": "animal",
        "parent": "root",
        "classes": 12,
        "own_classes": 12,
    }


def test_show_does_not_import_torch(source):
    code = (
        "import sys\nfrom hiergen.cli.main import main\n"
        f"try: main(['show', {str(source)!r}])\n"
        "finally: print('imported:', {'torch', 'matplotlib'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0
    assert "imported: set()" in done.stdout


def test_names_stay_text_on_a_terminal_and_in_a_plot(hiergen, source):
    source = source.with_suffix(".json")
    source.write_text(json.dumps({"a": ["\x1b[2Jx", "$\\no{$"], "b": ["--><i>", "y"]}))
    shown = hiergen("show", source, "--plot", "tree.svg")
    assert shown.status == 0
    assert "\x1b" not in shown.out
    assert "<i>" not in source.with_name("tree.svg").read_text()


@pytest.mark.parametrize("name", ["tree.png", "tree.svg", "tree.PDF"])
def test_a_plot_replaces_only_its_own_file(hiergen, source, name):
    plot = source.with_name(name)
    plot.write_bytes(b"mine")
    assert "--force" in hiergen("show", source, "--plot", plot).err
    assert plot.read_bytes() == b"mine"
    assert hiergen("show", source, "--plot", plot, "--force").status == 0
    assert hiergen("show", source, "--plot", plot).status == 0
    assert plot.suffix[1:].lower().encode() in plot.read_bytes()[:400].lower()


def test_a_plot_needs_a_known_format(hiergen, source):
    assert ".png, .svg or .pdf" in hiergen("show", source, "--plot", "tree.txt").err


@pytest.mark.parametrize("name", ["cifar100.csv", "inat.json"])
def test_a_plot_names_every_gate_and_no_names_overlap(checkout, name):
    blueprint = describe(checkout / "ontologies" / name).blueprint
    figure = draw(blueprint)
    renderer = FigureCanvasAgg(figure).get_renderer()
    for axes in figure.axes:
        names = {re.sub(r" \(.*", "", text.get_text()) for text in axes.texts}
        assert {blueprint.tree.names[gate] for gate in blueprint.gates} <= names
        boxes = [text.get_window_extent(renderer) for text in axes.texts]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_check_passes_a_clean_source(hiergen, source):
    checked = hiergen("check", source, "--strict")
    assert checked.status == 0
    assert "0 warnings; the head matches the reference on 25 random" in checked.out


def test_check_reports_each_kind_of_fault_with_its_line(hiergen, odd_source):
    checked = hiergen("check", odd_source)
    assert checked.status == 0
    found = re.findall(r"odd\.csv:(\d+): .*\[(.+)\]", checked.out)
    assert {kind: int(line) for line, kind in found} == {
        "homonym": 5,
        "case": 6,
        "dangling": 7,
        "dropped-edge": 8,
    }
    assert hiergen("check", odd_source, "--strict").status == 1


def test_check_goes_on_after_a_cycle(hiergen, source):
    cyclic = source.with_name("cyclic.csv")
    cyclic.write_text("parent,child\nroot,a\na,b\nb,a\n")
    checked = hiergen("check", cyclic, source)
    assert checked.status == 1
    assert re.search(r"cyclic\.csv:\d: .*a > b > a", checked.err)
    assert "life.csv: 5 classes" in checked.out


def test_check_fails_on_a_wrong_head(hiergen, source, monkeypatch):
    render = check.render
    monkeypatch.setattr(check, "render", lambda b: render(b).replace(".relu()", ""))
    checked = hiergen("check", source)
    assert checked.status == 1
    assert "differs from the reference: the logits" in checked.out


def test_check_narrows_a_head_that_is_too_large(source, monkeypatch):
    monkeypatch.setattr(check, "MOST_NUMBERS", 10)
    report = check.check_source(source, Options(shape=Shape(head="sgca")))
    assert report.passes()
    assert "with narrower layers" in str(report)
