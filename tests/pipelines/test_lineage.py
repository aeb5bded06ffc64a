"""The graph is true after any sequence of actions, once the sensor has settled."""

import random
import shutil

import dagster as dg
import pytest

from scan2part_core import Scan2PartError, open_dataset
from scan2part_core.config.home import Home
from scan2part_core.stages.build import Build
from scan2part_training import runs
from tests import tiny

SCENE = tiny.SCENES[2]


@pytest.fixture
def home(tmp_path):
    home = tiny.make_home(tmp_path / "home", tiny.SCENES[1:4])
    home.update("voxels", sizes_cm=[5])
    home.update("schedule", poll_sources_s=0.001)
    home.update("experiments", "net", preset="mtt-123-coarse", network="small", epochs=1)
    return home


def true_versions(home):
    """Each asset's data version, from a real build of a copy of the home; none for a stage that cannot be built."""
    copy, versions = Home.at(home.path.with_name("copy")), {}
    shutil.rmtree(copy.path, ignore_errors=True)
    shutil.copytree(home.path, copy.path, ignore=shutil.ignore_patterns(".dagster", "*.safetensors"))
    with Build(copy, attended=False) as build:
        for name, stage in build.stages.items():
            try:
                build.require_passed(name)
            except Scan2PartError:
                continue
            versions |= dict.fromkeys(stage.asset_names(build.settings), build.key(name))
    return versions


def assert_true(dagster):
    dagster.settle()
    home, colours, latest = dagster.home, dagster.colours(), open_dataset(dagster.home).version
    assert dagster.metadata("dataset")["version"] == dagster.version("dataset") == latest
    events = dagster.instance.fetch_materializations(dg.AssetKey("dataset"), limit=100).records
    assert not any("latest" in event.asset_materialization.metadata for event in events)

    truth = true_versions(home)
    in_sync = [asset for asset in dagster.graph.stage_of if colours[asset] == "FRESH"]
    assert {asset: dagster.version(asset) for asset in in_sync} == {asset: truth.get(asset) for asset in in_sync}

    saved = home.settings().experiments["net"]
    if finished := [run.record for run in runs.list_runs(home, "net") if run.is_finished]:
        newest, [_, data] = finished[0], dagster.graph.parents["model_net"]
        right = (newest.experiment.epochs, newest.dataset) == (saved["epochs"], saved.get("dataset") or latest)
        assert colours["model_net"] in ("FAILED", "FRESH" if right else "STALE")
        assert dagster.version("model_net") == newest.run
        assert dagster.input_version("model_net", data) == dagster.metadata("model_net")["dataset"] == newest.dataset
        assert right or "FRESH" not in (colours["evaluation_net"], colours["results"])
    return colours


def assert_all_green(dagster):
    colours = assert_true(dagster)
    assert {colours[asset] for asset in dagster.graph.stage_of} == {"FRESH"}
    return colours


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_an_override_does_not_keep_the_dataset_page(home, dagster):
    latest = open_dataset(home).version
    dagster.materialize(job="results")
    dagster.materialize(overrides={"threshold": 700})
    overridden = dagster.metadata("dataset")
    assert overridden["overrides"] == {"taxonomy.threshold": 700}
    assert open_dataset(home, overridden["version"]).settings.taxonomy.threshold == 700
    assert set(assert_true(dagster).values()) == {"FRESH"}
    assert open_dataset(home).version == latest


def test_a_run_that_overrides_and_trains_trains_on_its_own_version(home, dagster):
    dagster.materialize("taxonomy", "dataset", "model_net", overrides={"threshold": 700})
    assert open_dataset(home, runs.find_run(home, "net").record.dataset).settings.taxonomy.threshold == 700
    assert assert_true(dagster)["model_net"] == "STALE"


def test_a_saved_seed_after_an_override_restores_the_taxonomy(home, dagster):
    classes = dagster.metadata("taxonomy")["classes"]
    dagster.materialize(overrides={"threshold": 700})
    assert dagster.metadata("taxonomy")["classes"] != classes
    home.update("split", seed=3)
    assert_all_green(dagster)
    assert dagster.metadata("taxonomy")["classes"] == classes


def test_a_pinned_model_follows_its_pin_and_not_the_latest(home, dagster):
    first = open_dataset(home).version
    home.update("taxonomy", threshold=700)
    home.update("experiments", "net", dataset=first)
    dagster.settle()
    dagster.materialize("model_net")
    assert assert_true(dagster)["model_net"] == "FRESH"
    assert dagster.input_version("model_net", "dataset_net") == first != open_dataset(home).version
    home.update("experiments", "net", dataset="")
    assert assert_true(dagster)["model_net"] == "STALE"


def test_a_run_that_resumes_after_a_new_version_names_the_old_one(home, dagster):
    first = open_dataset(home).version
    home.update("experiments", "net", epochs=3)
    dagster.cancel_at = "Epoch 3"
    assert not dagster.materialize("model_net").is_success
    home.update("taxonomy", threshold=700)
    dagster.settle()
    assert dagster.materialize("model_net").is_success
    assert (assert_true(dagster)["model_net"], dagster.input_version("model_net", "dataset")) == ("STALE", first)


def test_new_epochs_put_the_model_and_its_scores_out_of_sync_until_they_are_restored(home, dagster):
    dagster.materialize(job="results")
    home.update("experiments", "net", epochs=2)
    colours = assert_true(dagster)
    assert {asset for asset in colours if colours[asset] != "FRESH"} == {"model_net", "evaluation_net", "results"}
    home.update("experiments", "net", epochs=1)
    assert set(assert_true(dagster).values()) == {"FRESH"}


def test_runs_that_are_trained_or_removed_outside_dagster_are_shown(home, dagster):
    run = runs.train(home, "net").run
    assert assert_true(dagster)["model_net"] == "FRESH"
    runs.remove_run(home, f"net@{run}")
    assert assert_true(dagster)["model_net"] == "STALE"


def test_the_dataset_alone_leaves_nothing_green_with_old_values(home, dagster):
    home.update("voxels", reach_m=0.05)
    dagster.materialize("dataset")
    assert dagster.colours()["dataset"] == "STALE"  # it was made from other voxels than the graph shows
    assert_all_green(dagster)
    assert dagster.metadata("voxel_settings")["reach_m"] == 0.05


def test_everything_but_the_dataset_leaves_the_dataset_out_of_sync(home, dagster):
    home.update("voxels", reach_m=0.1001)
    dagster.materialize(*(dagster.graph.stage_of.keys() - {"dataset"}))
    assert dagster.colours()["dataset"] == "STALE"
    assert_all_green(dagster)


def test_a_cancelled_build_is_not_restarted_and_is_forgotten_with_its_setting(home, dagster):
    home.update("voxels", reach_m=0.05)
    dagster.cancel_at = "Voxelizing"
    assert dagster.tick()
    assert dagster.instance.get_runs()[0].status == dg.DagsterRunStatus.CANCELED
    colours = assert_true(dagster)
    assert [colours[asset] for asset in ("voxel_settings", "voxels_5cm", "dataset")] == ["FRESH", "STALE", "STALE"]
    home.update("voxels", reach_m=0.1)
    assert_all_green(dagster)
    assert dagster.metadata("voxel_settings")["reach_m"] == 0.1


def test_a_cut_mesh_shows_on_its_source_and_fails_the_voxels(home, sources, dagster):
    whole = (mesh := tiny.mesh_file(sources, SCENE)).read_bytes()
    cut(mesh)
    run = dagster.materialize()
    assert dagster.metadata("scannet")["bad files"] == 1
    assert dagster.check("voxels_5cm", "sources_complete").metadata["offenders"].value == [str(mesh)]
    [failure] = dagster.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    told = failure.dagster_event.step_failure_data.user_failure_data.description
    assert (failure.step_key, told.split()[0]) == ("voxels", str(mesh))
    assert "cause: it is cut off" in told and "fix:   download it again" in told
    assert assert_true(dagster)["voxels_5cm"] == "FAILED"
    mesh.write_bytes(whole)
    assert_all_green(dagster)


def test_an_invalid_setting_shows_on_its_own_asset_and_is_gone_once_corrected(home, dagster):
    valid = home.settings_bytes()
    home.settings_file.write_bytes(valid.replace(b"threshold = 50", b"threshold = -1"))
    run = dagster.materialize()
    failures = dagster.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    assert [failure.step_key for failure in failures] == ["taxonomy_settings"]
    assert not dagster.tick()
    assert "taxonomy.threshold is -1" in dagster.check("taxonomy_settings", "settings_valid").description
    home.settings_file.write_bytes(valid)
    assert_all_green(dagster)
    assert dagster.check("taxonomy_settings", "settings_valid").passed


def test_a_dataset_event_says_what_changed(home, dagster):
    first = open_dataset(home).version
    home.update("taxonomy", threshold=700)
    dagster.settle()
    shown = dagster.metadata("dataset")
    changes = {row.data["what"]: row.data["the first ten"] for row in shown["changes since the version before"].records}
    assert changes["Settings"] == "taxonomy.threshold: 50 -> 700"
    assert "- Chair/chair_back/back_frame" in changes["Classes at level 3"]
    assert (shown["version before"], shown["scans"]) == (first, 3)
    assert shown["classes at level 3"] == len(open_dataset(home).taxonomy.classes(3))


def test_a_threshold_that_leaves_no_class_publishes_nothing(home, dagster):
    first = open_dataset(home).version
    home.update("taxonomy", threshold=10**9)
    assert (assert_true(dagster)["taxonomy"], open_dataset(home).version) == ("FAILED", first)


def test_the_checks_that_block_are_labelled_so(dagster):
    specs = [spec for step in dagster.graph.assets for spec in step.check_specs]
    assert all(spec.blocking == spec.description.startswith("Blocks") for spec in specs)
    assert {"sources_complete", "scans_fit", "classes_kept"} < {spec.name for spec in specs if spec.blocking}


def test_a_home_that_only_reads_a_store_shows_its_latest_version(home, dagster, tmp_path):
    (reader := Home.at(tmp_path / "reader")).create()
    reader.update("store", url=str(home.path / "store"))
    reader.update("dagster", key_prefix="reader")
    reading = type(dagster)(reader, dagster.instance)
    reading.settle()
    assert (reading.version("dataset"), reading.colours()["dataset"]) == (open_dataset(home).version, "FRESH")
    assert len(dagster.instance.get_runs()) == 1


def test_a_model_on_points_is_in_sync_with_its_own_set(home, dagster):
    home.update("experiments", "pts", preset="iam", data="scan2part", network="small", epochs=1)
    dagster.settle()
    assert dagster.materialize("points_scan2part", "model_pts").is_success
    assert [assert_true(dagster)[asset] for asset in ("points_scan2part", "model_pts")] == ["FRESH"] * 2
    home.update("taxonomy", threshold=700)
    assert [assert_true(dagster)[asset] for asset in ("points_scan2part", "model_pts")] == ["STALE"] * 2
    home.update("taxonomy", threshold=50)
    assert [assert_true(dagster)[asset] for asset in ("points_scan2part", "model_pts")] == ["FRESH"] * 2


@pytest.mark.parametrize("seed", range(2))
def test_any_sequence_of_actions(home, sources, dagster, seed):
    chance, first = random.Random(seed), open_dataset(home).version
    whole = (mesh := tiny.mesh_file(sources, SCENE)).read_bytes()
    values = {("taxonomy", "threshold"): [50, 700], ("voxels", "reach_m"): [0.1, 0.05], ("split", "seed"): [0, 1]}

    def some_override():
        (_, key), choices = chance.choice(list(values.items()))
        return {key: chance.choice(choices)}

    def save():
        (section, key), choices = chance.choice(list(values.items()))
        home.update(section, **{key: chance.choice(choices)})

    def save_experiment():
        home.update("experiments", "net", epochs=chance.choice([1, 2]), dataset=chance.choice(["", first]))

    def override():
        dagster.materialize(overrides=some_override())

    def materialize_some():
        assets = chance.sample(list(dagster.graph.stage_of), chance.choice([1, 3, 12]))
        dagster.materialize(*assets, overrides=chance.choice([None, some_override()]))

    def cancel():
        home.update("voxels", reach_m=chance.uniform(0.06, 0.09))
        dagster.cancel_at = "Voxelizing"
        dagster.tick()
        dagster.cancel_at = None

    def break_or_restore():
        cut(mesh) if mesh.read_bytes() == whole else mesh.write_bytes(whole)

    def mistype():
        valid = home.settings_bytes()
        home.settings_file.write_bytes(valid.replace(b"threshold", b"treshold"))
        dagster.materialize()
        dagster.tick()
        home.settings_file.write_bytes(valid)

    def train():
        dagster.reload()
        dagster.materialize("model_net", "evaluation_net", overrides=chance.choice([None, None, some_override()]))

    actions = [
        save,
        save,
        save_experiment,
        override,
        materialize_some,
        cancel,
        break_or_restore,
        break_or_restore,
        mistype,
        train,
        train,
    ]
    for action in chance.sample(actions, len(actions)):
        print(action.__name__)
        action()
        if chance.random() < 0.3:  # the sensor is paused meanwhile
            chance.choice([save, override, materialize_some])()
        assert_true(dagster)
    home.update("voxels", reach_m=0.02)
    assert_all_green(dagster)
