"""Stopping a study at any moment loses nothing, repeats nothing and changes nothing."""

import os
import random
import re
import shutil
import signal
import time

import pytest

from analysis import frames
from analysis.store import Store
from study.run import carry_out, parse_arguments
from tests.study.in_process import run_in_process
from tests.study.small_studies import features_study, write_features
from tests.study.study_files import write_study
from tests.system.lab import Lab, alive, can_run, family, wait_until
from trainables.errors import InputError

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("FEWSHOT_STUDY_TEST_KILLS", "3"))
SIMPLE = {"scaling": "unit", "distance": "cosine"}


def test_kill_9_changes_no_result(undisturbed, space, tmp_path, request):
    cache = tmp_path / "cache"
    lab = Lab(tmp_path, cache)
    request.addfinalizer(lab.close)
    rng = random.Random(0)
    written = {}

    for kill in range(KILLS):
        process = lab.start(space, "--max-concurrent", "3")
        if kill == 0:  # While it encodes.
            wait_until(lambda: list(cache.glob("rows/*/*.safetensors")), process)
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
        # Left to themselves, Ray's agents would stay for a minute.
        wait_until(lambda started=started: not alive(started), patience=30)
        for file in lab.study.glob("trials/*/trial.json"):
            written.setdefault(file, file.read_bytes())
        assert kill or not written

    lab.run(space, "--max-concurrent", "3")
    assert written
    assert all(file.read_bytes() == content for file, content in written.items())
    assert lab.csv() == undisturbed.table
    assert lab.weights() == undisturbed.weights()
    lab.assert_one_run_per_trial()


def test_kill_9_changes_no_digit_of_a_search_or_of_a_verdict(lab, tmp_path):
    space = write_study(
        tmp_path / "study.yaml",
        data=write_features(tmp_path / "features.npz"),
        decide={"compare": ["protonet", "simpleshot"], "at_most": 10, "margin": 0},
        episodes={"ways": 3, "queries": 5, "val": 10, "test": 20},
        train={"steps": 18, "eval_every": 9, "checkpoint_seconds": 0},
        search={"trials": 4, "finalists": 2, "reruns": 1},
        resources={"cpu": 0.5},
        methods={"protonet": {"width": 4, "train_queries": 2}, "simpleshot": SIMPLE},
    )
    expected = run_in_process(space, tmp_path / "alone").schedule.results
    process = lab.start(space, "--max-concurrent", "3")
    wait_until(lambda: len(lab.trials()) >= 25, process)
    started = family(process)
    process.kill()
    process.wait()
    wait_until(lambda: not alive(started), patience=30)
    assert len(lab.trials()) < len(expected)

    _, errors = lab.run(space, "--local")
    assert re.search(r"SimpleShot.*: [-+]\d+\.\d+ ± \d+\.\d+ after \d+, ", errors)
    assert frames.verdicts(lab.study).equals(frames.verdicts(tmp_path / "alone"))
    assert "pruned" in {trial.status for trial in expected.values()}
    for key, trial in expected.items():
        found = Store(lab.study).trial(key)
        for field in ("settings", "status", "curve", "fresh_val_accuracy", "test"):
            assert getattr(found, field) == getattr(trial, field)


def test_signals_stop_it_cleanly_and_trials_resume_from_checkpoints(
    undisturbed, lab, space, monkeypatch
):
    flags = ["--max-concurrent", "2", "--set", "methods.fumi=false", "seeds=2"]
    lab.hold()
    process = lab.start(space, *flags)
    wait_until(lambda: len(lab.paused()) == 2, process)
    wait_until(lambda: len(list(lab.study.glob("scratch/*.safetensors"))) == 2, process)

    monkeypatch.setenv("PROBE_SIGNALS", str(lab.signals))
    with pytest.raises(InputError, match="Another run is using"):
        carry_out(parse_arguments([f"--space={space}", f"--out={lab.study}", *flags]))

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
def test_a_confined_job_on_a_full_disk_ends_clearly_with_whole_trials(undisturbed, lab, space):
    size = (undisturbed.study / "manifest.json").stat().st_size + 60_000
    script = f'mount -t tmpfs -o size={size} none runs && "$@"; end=$?; cp -r runs kept; exit $end'
    (lab.folder / "runs").mkdir()
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    before = [*one_core, "unshare", "-rm", "sh", "-c", script, "sh"]
    _, errors = lab.run(space, "--set", "resources.cpu=1", code=1, before=before)
    assert "the disk is full" in errors
    assert "1 at a time" in errors

    shutil.copytree(lab.folder / "kept" / "small", lab.study)
    assert set() < lab.trials() < undisturbed.trials()
    for key in lab.trials():
        names = [
            {f.name for f in (each.study / "trials" / key).iterdir()} for each in (lab, undisturbed)
        ]
        assert names[0] == names[1]


def test_a_trial_that_hangs_is_ended_and_whole_searches_go_on(lab, tmp_path):
    hangs = "ctypes.PyDLL(None).sleep(1000)"  # It holds the interpreter's lock, too.
    methods = {"simpleshot": {}, "mine": {"source": "mine.py:Mine", "knob": 0.5}}
    keys = {"seeds": 1, "search": {"trials": 5}, "train": {"time_limit": 5}, "methods": methods}
    space = features_study(tmp_path / "inputs", hangs, **keys)
    _, errors = lab.run(space, "--max-concurrent", "1", code=1)
    assert "mine 2-shot, seed 0: crashed: it ran past train.time_limit, 5 seconds" in errors
    assert [Store(lab.study).trial(key).method for key in lab.trials()] == 6 * ["simpleshot"]
    _, runs = lab.mlflow_runs()
    assert sorted(run.info.status for run in runs["seed"]) == ["FAILED", "FINISHED"]
    assert len(runs["seed_search"]) == 1
