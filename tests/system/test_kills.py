"""Stopping a study at any moment loses nothing, repeats nothing and changes nothing."""

import os
import random
import shutil
import signal
import time

import pytest

from tests.system.lab import Lab, alive, can_run, family, wait_until

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("FEWSHOT_STUDY_TEST_KILLS", "4"))


def test_kill_9_changes_no_result(undisturbed, space, tmp_path, request):
    cache = tmp_path / "cache"
    lab = Lab(tmp_path, cache)
    request.addfinalizer(lab.close)
    rng = random.Random(0)
    written = {}

    for kill in range(KILLS):
        process = lab.start(space, "--max-concurrent", "3")
        if kill == 0:
            # Twice in a row, so that it is the long write of the features.
            def writing():
                partial = set(cache.glob("arrays/partial-*"))
                time.sleep(0.3)
                return partial & set(cache.glob("arrays/partial-*"))

            wait_until(writing, process)
        elif kill % 3 == 1:  # While Ray, its workers and MLflow's database start.
            wait_until(lambda p=process: len(family(p)) > 1 or p.poll() is not None)
            time.sleep(rng.uniform(0, 6))
        else:  # Among running trials.
            steps = len(written) + rng.randint(1, max(1, 18 // KILLS))
            wait_until(lambda p=process, n=steps: len(lab.trials()) >= n or p.poll() is not None)
            time.sleep(rng.uniform(0, 0.03))
        started = family(process)
        process.kill()
        process.wait()
        wait_until(lambda started=started: not alive(started))
        for file in lab.study.glob("trials/*/trial.json"):
            written.setdefault(file, file.read_bytes())
        assert kill or list(cache.glob("arrays/partial-*"))

    lab.run(space, "--max-concurrent", "3")
    assert written
    assert all(file.read_bytes() == content for file, content in written.items())
    assert lab.csv() == undisturbed.table
    assert lab.weights() == undisturbed.weights()
    lab.assert_one_run_per_trial()


def test_signals_stop_it_cleanly_and_trials_resume_from_checkpoints(undisturbed, lab, space):
    flags = ["--max-concurrent", "2", "--set", "methods.fumi=false", "seeds=2"]
    lab.hold()
    process = lab.start(space, *flags)
    wait_until(lambda: len(lab.paused()) == 2, process)
    wait_until(lambda: len(list(lab.study.glob("scratch/*.safetensors"))) == 2, process)

    _, refusal = lab.run(space, *flags, code=2)
    assert "Another run is using" in refusal

    started = family(process)
    os.killpg(process.pid, signal.SIGINT)  # As a terminal sends Ctrl-C.
    _, errors = lab.finish(process, code=130)
    assert f"run again:\n  python -m study.run --space {space} --max-concurrent 2" in errors
    wait_until(lambda: not alive(started))
    assert {run.info.status for run in lab.mlflow_runs()[1]["seed"]} == {"KILLED"}

    process = lab.start(space, *flags)
    wait_until(lambda: "Running" in process.log.read_text(), process)
    started = family(process)
    process.terminate()
    lab.finish(process, code=130)
    wait_until(lambda: not alive(started))

    lab.release()
    lab.run(space, *flags)
    # Each trial took 5 steps before the stop, and the 4 after its last checkpoint since.
    assert len((lab.signals / "steps").read_text()) == 2 * (5 + 4)
    assert len(lab.weights()) == 2
    assert lab.weights().items() <= undisturbed.weights().items()
    lab.assert_one_run_per_trial()


@pytest.mark.skipif(not can_run("unshare", "-rm", "true"), reason="needs mount namespaces")
def test_a_full_disk_is_a_clear_error_and_leaves_whole_trials(undisturbed, lab, space):
    size = (undisturbed.study / "manifest.json").stat().st_size + 60_000
    script = f'mount -t tmpfs -o size={size} none runs && "$@"; end=$?; cp -r runs kept; exit $end'
    (lab.folder / "runs").mkdir()
    _, errors = lab.run(space, code=1, before=["unshare", "-rm", "sh", "-c", script, "sh"])
    assert "the disk is full" in errors

    shutil.copytree(lab.folder / "kept" / "small", lab.study)
    assert set() < lab.trials() < undisturbed.trials()
    for key in lab.trials():
        names = [
            {f.name for f in (own.study / "trials" / key).iterdir()} for own in (lab, undisturbed)
        ]
        assert names[0] == names[1]
