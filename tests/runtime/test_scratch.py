import os
import shutil
import threading

import pytest

from vicinal.errors import InputError
from vicinal.runtime.scratch import resumable, scratch_for

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def left_by_a_kill(root):
    with scratch_for("run", root, False) as scratch:
        scratch.kept("key", lambda _: "old")
        return shutil.copytree(scratch.folder, f"{scratch.folder}-killed")


def found(root, run="run", resume=True):
    with scratch_for(run, root, resume) as scratch:
        return scratch.kept("key", lambda _: "new")


@pytest.mark.parametrize(
    ("run", "resume", "value", "left"),
    [("run", True, "old", 0), ("run", False, "new", 0), ("other", True, "new", 1)],
)
def test_only_the_same_run_takes_over_or_removes_a_folder(tmp_path, run, resume, value, left):
    left_by_a_kill(tmp_path)
    assert found(tmp_path, run, resume) == value
    assert len(list(tmp_path.iterdir())) == left


@pytest.mark.parametrize("resume", [False, True])
def test_a_live_run_keeps_its_folder(tmp_path, resume):
    with scratch_for("run", tmp_path, False) as scratch:
        scratch.kept("key", lambda _: "old")
        assert found(tmp_path, resume=resume) == "new"
        assert scratch.kept("key", lambda _: "lost") == "old"


def test_a_folder_that_was_being_removed_is_not_resumed(tmp_path, monkeypatch):
    remove, copies = shutil.rmtree, []

    def copy_first(path, **options):
        copies[:] = copies or [shutil.copytree(scratch.folder, f"{scratch.folder}-killed")]
        remove(path, **options)

    with scratch_for("run", tmp_path, False) as scratch:
        scratch.kept("key", lambda _: "old")
        monkeypatch.setattr(shutil, "rmtree", copy_first)
    assert copies
    assert found(tmp_path) == "new"
    assert not list(tmp_path.iterdir())


@posix
def test_a_folder_is_private_and_one_that_is_not_is_never_read(tmp_path):
    with scratch_for("run", tmp_path, False) as scratch:
        assert scratch.folder.stat().st_mode & 0o777 == 0o700
    (tmp_path / left_by_a_kill(tmp_path)).chmod(0o770)
    assert found(tmp_path) == "new"


def test_a_failure_removes_even_what_was_handed_over(tmp_path):
    owner = threading.Event()

    def fail_in_writing():
        with resumable():
            with scratch_for("run", tmp_path, False) as scratch:
                scratch.hand_over(scratch.new_folder(), owner)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_in_writing()
    assert not list(tmp_path.iterdir())


def test_a_missing_root_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot hold scratch files"):
        found(tmp_path / "absent")
