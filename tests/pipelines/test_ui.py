"""Dagster's UI, in a real browser."""

import socket
import time

import dagster as dg
from dagster_graphql import DagsterGraphQLClient

from scan2part_core import open_dataset
from scan2part_core.store.versions import Versions
from tests import tiny
from tests.browser import browser_page
from tests.pipelines.commands import answer, eventually, run, serving


def test_materialize_then_edit_the_threshold_and_a_version_appears(home):
    home.update("sources", exclude=[tiny.SCENES[0]])
    home.update("experiments", "net", preset="demo")
    from_the_command_line = answer(home, "build")
    versions = Versions(home.store())

    with (
        browser_page() as page,
        serving(home) as url,
        dg.DagsterInstance.from_config(str(home.path / ".dagster")) as instance,
    ):
        page.set_default_timeout(60_000)

        def finished(count):
            return len(runs := instance.get_runs()) == count and runs[0].is_success and runs[0]

        page.goto(f"{url}/runs")
        page.get_by_text(from_the_command_line["run_id"][:8]).wait_for()

        page.goto(f"{url}/locations/scan2part_pipelines.definitions/jobs/build")
        page.get_by_role("button", name="Materialize all").click()
        from_the_ui = eventually(lambda: finished(2), 60)
        assert (versions.latest().run_id, versions.latest().version) == (
            from_the_ui.run_id,
            from_the_command_line["version"],
        )

        home.update("taxonomy", threshold=700)
        saved_at = time.monotonic()
        unaided = eventually(lambda: finished(3), 60)
        print(f"from saving to the finished run: {time.monotonic() - saved_at:.1f} s")
        assert open_dataset(home).settings.taxonomy.threshold == 700
        steps = {step.step_key for step in instance.get_run_step_stats(unaided.run_id)}
        assert steps == {"taxonomy_settings", "taxonomy", "dataset"}
        page.goto(f"{url}/assets/dataset")
        page.get_by_text(open_dataset(home).version).first.wait_for()

        home.update("voxels", sizes_cm=[5, 10])
        resized = eventually(lambda: finished(4), 90)
        assert instance.get_latest_materialization_event(dg.AssetKey("voxels_10cm")).run_id == resized.run_id
        assert open_dataset(home).sizes_cm == [10, 5]

        home.settings_file.write_text("[taxonomy]\ntreshold = 1\n")
        check = dg.AssetCheckKey(dg.AssetKey("taxonomy_settings"), "settings_valid")
        eventually(lambda: instance.get_latest_asset_check_evaluation_record(check).status.value == "FAILED", 60)
        page.goto(f"{url}/assets/taxonomy_settings?view=checks")
        page.get_by_text("treshold").first.wait_for()
        assert len(instance.get_runs()) == 4


def test_stopping_the_ui_cancels_its_training_run_and_says_so(home):
    home.update("experiments", "net", preset="mtt-123-coarse", network="small", epochs=100_000)
    answer(home, "build")
    told = []
    with serving(home, told.append) as url:
        client = DagsterGraphQLClient("127.0.0.1", int(url.rpartition(":")[2]))
        run_id = client.submit_job_execution("experiments")
        eventually(lambda: list(home.models.rglob("checkpoint.safetensors")), 180)
    assert f"Run {run_id[:8]} is cancelled" in told[0]
    with dg.DagsterInstance.from_config(str(home.path / ".dagster")) as instance:
        assert instance.get_run_by_id(run_id).status == dg.DagsterRunStatus.CANCELED


def test_a_port_in_use_is_refused(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in run(home, "ui", "--port", str(taken.getsockname()[1]), status=1).stderr
