"""The generated text: tidy, typed, and never shaped by a user's words."""

import ast
import json
import subprocess
import sys

import black
import pytest
from small_heads import BLUEPRINTS, every_head, tree_of

from hiergen.compiler.blueprint import Blueprint
from hiergen.compiler.options import Shape
from hiergen.compiler.plan import plan
from hiergen.compiler.render import render
from hiergen.runtime.heads import import_source

AWKWARD = [
    *("class", "3D", "Étourneau", "a-b", "a_b", "forward", "gate", "logits", "", " "),
    *(
        '"""\nimport os',
        "\\",
        "# fmt: off",
        "type: int",
        "鳥",
        "\u202e\u2028\x00\ud800",
    ),
]


def awkward_blueprint():
    classes = {f"{name}/{n}": name for name in AWKWARD for n in (1, 2)}
    return plan(
        tree_of(classes | {"top": None} | dict.fromkeys(AWKWARD, "top")), Shape()
    )


def test_awkward_names_come_back_unchanged():
    blueprint = awkward_blueprint()
    source = render(blueprint, "hiergen compile 'a\nimport os\r# coding: rot13'")
    module = import_source(source.encode().decode())
    assert module.NODES == module.NAMES == blueprint.tree.ids
    assert len(list(module.Head(3).children())) == len(AWKWARD) + 4
    assert not hasattr(module, "os")


@every_head
def test_black_changes_only_the_layout(blueprint):
    plain = render(blueprint, formatted=False)
    assert ast.dump(ast.parse(render(blueprint))) == ast.dump(ast.parse(plain))


def test_every_kind_passes_black_ruff_and_pyright(tmp_path, checkout):
    for number, blueprint in enumerate([*BLUEPRINTS.values(), awkward_blueprint()]):
        source = render(blueprint)
        assert black.format_str(source, mode=black.Mode()) == source
        (tmp_path / f"head_{number}.py").write_text(source, "utf-8")
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard"}')
    for tool in (
        ("ruff", "check", "--config", checkout / "pyproject.toml", "--ignore", "E501"),
        ("basedpyright", "--pythonpath", sys.executable),
    ):
        command = [sys.executable, "-m", *tool]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@every_head
def test_a_blueprint_survives_json(blueprint):
    assert Blueprint.from_json(json.loads(json.dumps(blueprint.to_json()))) == blueprint


@pytest.mark.parametrize(
    "field", ["head", "gate_loss_weight", "label_width", "blocks", "attention_heads"]
)
def test_a_saved_blueprint_cannot_carry_code(field):
    with pytest.raises(ValueError):
        Blueprint.from_json(BLUEPRINTS["sgca"].to_json() | {field: "print(1)"})
