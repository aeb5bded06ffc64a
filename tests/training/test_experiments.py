import subprocess
import sys
import tomllib

import pytest
from pydantic import ValidationError

from scan2part_core.base.errors import InputErrors
from scan2part_core.config.settings import Settings
from scan2part_training.catalog import experiment_tables, parse_experiments
from scan2part_training.voxels.recipes import PRESETS


def parse(text):
    return parse_experiments(tomllib.loads(text), "scan2part.toml")


def test_presets_hold_the_papers_six_weightings():
    experiments = parse_experiments({name.replace("-", "_"): {"preset": name} for name in PRESETS}, "")
    assert {name: one.loss_weights for name, one in experiments.items() if name.startswith(("base", "mtt"))} == {
        "base_coarse": (1, 0, 0),
        "base_middle": (0, 1, 0),
        "base_fine": (0, 0, 1),
        "mtt_12": (0.5, 0.5, 0),
        "mtt_123_coarse": (0.7, 0.2, 0.1),
        "mtt_123_fine": (0.1, 0.2, 0.7),
    }


def test_keys_override_the_preset_as_users_write_them():
    one = parse('[a]\npreset = " Demo"\nepochs = 3.0\nview = "Objects"\nloss_weights = [1, 1, 0]\nlearning_rate = 1')[
        "a"
    ]
    assert (one.network, one.epochs, one.view, one.loss_weights) == ("small", 3, "objects", (1, 1, 0))
    with pytest.raises(ValidationError):
        one.epochs = 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nepoch = 3", "did you mean experiments.a.epochs"),
        ("[a]\ncolor = true", "did you mean experiments.a.colour"),
        ('[a]\npreset = "base-course"', 'did you mean "base-coarse"'),
        ("[a]\npreset = 3", "not a preset"),
        ("[a]\nepochs = 0", "experiments.a.epochs is 0"),
        ("[a]\nlearning_rate = nan", "finite"),
        ("[a]\nloss_weights = [0, 0, 0]", "not all 0"),
        ("[a]\nloss_weights = [1, 1]", "three weights"),
        ('[a]\nengine = "spconv"', "triton"),
        ('[a]\npreset = "top-down"\nloss_weights = [1, 1, 0]', "at every level"),
        ('[a]\npreset = "dense"\ncrop_m2 = 4', "one must be 0"),
        ("[my-run]", r"write \[experiments.my_run\]"),
        ('["../up"]', "letters, digits and underscores"),
        ("[run]\n[Run]", "letter case"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputErrors, match=message):
        parse(text)


def test_every_mistake_is_listed_at_once():
    with pytest.raises(InputErrors) as caught:
        parse('[a]\nepoch = 1\nseed = -1\n[b]\npreset = "x"')
    assert len(caught.value.faults) == 3


def of_settings(text):
    return parse_experiments(experiment_tables(Settings.model_validate(tomllib.loads(text))), "")


def test_a_new_experiment_is_tuned_unless_the_paper_protocol_is_chosen():
    tables = '[experiments.new]\n[experiments.named]\npreset = "tuned"\n'
    assert {name: (one.preset, one.view) for name, one in of_settings(tables).items()} == {
        "new": ("tuned", "scene"),
        "named": ("tuned", "scene"),
    }
    papers = of_settings('protocol = "paper"\nsplit.test_list = "test.txt"\n' + tables)
    assert (papers["new"].preset, papers["new"].augment, papers["new"].schedule) == ("mtt-123-coarse", False, "steps")
    assert {one.view for one in papers.values()} == {"objects"}
    assert sum(name.startswith("paper_") for name in papers) == 23


def test_a_suites_keys_reach_every_member_and_a_members_own_table_wins():
    found = of_settings(
        'voxels.sizes_cm = [5]\n[experiments.all]\npreset = "Paper-Tables"\nepochs = 3\n'
        "[experiments.all_dense_fine]\nepochs = 1"
    )
    assert len(found) == 20  # none at 2 cm
    assert {name for name, one in found.items() if one.epochs != 3} == {"all_dense_fine"}
    assert (found["all_dense_fine"].network, found["all_dense_fine"].loss_weights) == ("dense", (0, 0, 1))


def run_without(packages, code):
    hide = f"import sys; sys.modules.update(dict.fromkeys({packages!r}))\n"
    return subprocess.run([sys.executable, "-c", hide + code], capture_output=True, text=True, check=False)


def test_without_torch_settings_parse_and_training_says_how_to_install_it():
    done = run_without(
        ["torch"],
        "from scan2part_training import runs, scoring; import scan2part_training.voxels.tables; runs.train('.', 'a')",
    )
    assert "Scan2PartError" in done.stderr
    assert "pip install '.[train]'" in done.stderr


def test_the_loop_needs_none_of_the_dataset_stack():
    absent = ["dagster", "zarr", "pydantic", "rich", "safetensors", "pandas", "filelock", "xxhash", "fsspec"]
    done = run_without(absent, "import scan2part_training.voxels.segmentation, scan2part_training.engines.torch_engine")
    assert done.returncode == 0, done.stderr
