import errno
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from study import cache as command
from study.command import exit_code
from trainables.cache import cached_array, cached_rows, digest, remembered
from trainables.encoders.rows import RowCache

KEY, MEGABYTE = digest("key"), np.zeros((1, 250_000), np.float32)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWSHOT_STUDY_CACHE", str(tmp_path))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    return tmp_path


def test_the_size_is_shown_and_only_the_caches_own_files_are_cleared(cache, monkeypatch, capsys):
    def run(*flags):
        monkeypatch.setattr(sys, "argv", ["study.cache", *flags])
        assert command.main() == 0
        return capsys.readouterr().out

    assert f"{cache}: 0.0 MB" in run()
    RowCache(KEY).add([(["a", "b"], np.concatenate([MEGABYTE] * 2))])
    cached_array(KEY, lambda: MEGABYTE)
    remembered("memo", [], str)
    (unpacked := cache / "unpacked" / KEY / "owls").mkdir(parents=True)
    (unpacked / "1.jpg").write_bytes(MEGABYTE.tobytes())
    users = ["notes.txt", f"{KEY}.npy", "arrays/mine.npy", f"rows/mine/{KEY}.npy"]
    for name in users:
        (cache / name).parent.mkdir(exist_ok=True)
        (cache / name).write_bytes(MEGABYTE.tobytes())
    assert f"{cache}: 4.0 MB" in run()
    assert "Freed 1.0 MB" in run("--clear", "arrays") and not RowCache(KEY).missing("ab")
    assert f"Freed 3.0 MB.\n{cache}: 0.0 MB" in run("--clear")
    assert {f for f in cache.rglob("*") if f.is_file()} == {cache / name for name in users}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "write",
    [
        lambda: cached_array(KEY, lambda: MEGABYTE),
        lambda: cached_rows(KEY, 1, lambda: [MEGABYTE]),
        lambda: RowCache(KEY).add([(["a"], MEGABYTE)]),
        lambda: remembered("memo", [], str),
    ],
)
def test_a_full_disk_is_called_that(cache, monkeypatch, capsys, write):
    with_name = Path.with_name

    def on_full_disk(path, name):
        if name.startswith("partial-"):
            with_name(path, name).symlink_to("/dev/full")
        return with_name(path, name)

    monkeypatch.setattr(Path, "with_name", on_full_disk)
    assert exit_code(write) == 1
    assert f"the disk is full ({cache})" in capsys.readouterr().err
    assert all(file.suffix == ".lock" for file in cache.rglob("*.*"))


def test_a_file_too_large_for_its_disk_is_named(cache, capsys):
    def blocks():
        raise OSError(errno.EFBIG, "File too large")

    exit_code(lambda: cached_rows(KEY, 1, blocks))
    assert f"File too large ({cache / 'arrays' / KEY}.npy)" in capsys.readouterr().err
