"""A study resumes to the very same table, and a file that does not belong to it is left alone."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import fastgof as fg
from fastgof._simulation import experiment

ROOT = Path(__file__).parents[1]
STUDY = {"scenarios": ["null", "slight_quadratic"], "n": [20, 200], "replications": 300, "rng": 1}

# The call that wrote data/version-1.checkpoint. Never change either: every release must open it.
VERSION_1_STUDY = {
    "scenarios": [
        "null",
        fg.Scenario({"x": [0.5, 1, 2], "g": list("aab")}, "x", "x + g", event_rate=0.3, name="own"),
        fg.Scenario.named("null_wide", link="probit", sample="validation", coefficients=[0, 1.4]),
    ],
    "n": [12, 90],
    "groups": [10, "paul"],
    "tests": ["hosmer_lemeshow", "hosmer_lemeshow_auto"],
    "alpha": [0.05, 0.5],
    "keep": True,
}

# The same goes for this call, with 6 replications, and data/version-2.checkpoint.
VERSION_2_STUDY = {
    "scenarios": fg.Scenario(
        {"x": "normal()"},
        "x + b*x**2",
        parameters={"b": 0},
        sample="validation",
        coefficients=[0, 1],
    ),
    "n": 150,
    "vary": {"b": [0, 0.5]},
    "tests": {"HL": "hosmer_lemeshow", "z": "spiegelhalter_test_textbook"},
    "measures": ["auc", "oe_ratio"],
    "null": {"b": 0},
    "alpha": 0.5,
    "keep": True,
}


def assert_same(first, second, parts=("table", "failures")):
    for part in parts:
        pd.testing.assert_frame_equal(getattr(first, part), getattr(second, part), check_exact=True)


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("study.json"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.checkpoint"


def test_a_version_1_checkpoint_opens_and_extends(path, monkeypatch):
    shutil.copy(ROOT / "tests" / "data" / "version-1.checkpoint", path)
    assert header_of(path)["version"] == 1
    with monkeypatch.context() as patch:
        patch.delattr(experiment.Experiment, "run")
        stored = fg.simulate(**VERSION_1_STUDY, replications=6, checkpoint=path)
    assert stored.seed == 2027
    assert stored.table.failed.sum() == 2 * stored.failures["count"].sum() == 88
    assert stored.table.rejection_rate.sum() == pytest.approx(7.400000)
    assert stored.statistics.statistic[0] == 7.241348363828026
    longer = fg.simulate(**VERSION_1_STUDY, replications=8, checkpoint=path).statistics
    earlier = longer[longer.replicate < 6].reset_index(drop=True)
    pd.testing.assert_frame_equal(earlier, stored.statistics)


def test_a_version_2_checkpoint_opens_and_extends(path, monkeypatch):
    shutil.copy(ROOT / "tests" / "data" / "version-2.checkpoint", path)
    assert header_of(path)["version"] == 2
    with monkeypatch.context() as patch:
        patch.delattr(experiment.Experiment, "run")
        stored = fg.simulate(**VERSION_2_STUDY, replications=6, checkpoint=path)
    assert stored.table.adjusted_rate.tolist() == pytest.approx([0.5, 0.5, 0.8333333, 1.0])
    assert stored.estimates["mean"][0] == 0.7399911947410779
    longer = fg.simulate(**VERSION_2_STUDY, replications=9, checkpoint=path)
    straight = fg.simulate(**VERSION_2_STUDY, replications=9, rng=2027)
    for part in ("table", "estimates", "statistics", "values"):
        pd.testing.assert_frame_equal(getattr(longer, part), getattr(straight, part), atol=1e-5)
    pd.testing.assert_frame_equal(longer.difference("HL", "z"), straight.difference("HL", "z"))


@pytest.mark.parametrize("keep", [True, False])
def test_version_1_gains_pairs_and_cutoffs_only_from_kept_statistics(keep, path):
    study = STUDY | {"tests": {"HL": "hosmer_lemeshow", "link": "link_test"}, "keep": keep}
    fg.simulate(**study, checkpoint=path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = header_of(path) | {"version": 1}
    header["cells"] = [
        {k: c[k] for k in ("done", "rejections", "failures")} for c in header["cells"]
    ]
    for test in header["study"]["tests"]:
        del test["runs"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"study.json": json.dumps(header)}).items():
            archive.writestr(name, content)
    for replications in (350, 400):  # the second time, from the migrated file
        resumed = fg.simulate(**study | {"replications": replications}, checkpoint=path)
    straight = fg.simulate(**study | {"replications": 400})
    assert header_of(path)["version"] == 2
    assert_same(resumed, straight)
    for ask in (
        lambda s: s.size_adjusted(scenario="null").table,
        lambda s: s.difference("HL", "link"),
    ):
        if keep:
            pd.testing.assert_frame_equal(ask(resumed), ask(straight), check_exact=True)
        else:
            with pytest.raises(ValueError, match=r"began in a checkpoint of fastgof 0\.1\.0"):
                ask(resumed)


@pytest.mark.parametrize("test", ["generalized_hl_test", "calibration_belt"])
def test_cells_of_a_corrected_test_are_redone(test, path):
    study = {"n": 200, "replications": 50, "rng": 1, "tests": test, "checkpoint": path}
    right, header = fg.simulate("null", **study), header_of(path)
    del header["rules"]
    header["cells"][0]["rejections"] = [[25]]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("study.json", json.dumps(header))
    with pytest.warns(UserWarning, match="is run again"):
        assert_same(fg.simulate("null", **study), right)


def test_only_cells_that_a_mended_rule_changes_are_redone(path):
    scenarios = ["null", fg.Scenario.named("null", model="0 + x", name="through zero")]
    study = {"n": 200, "replications": 300, "rng": 1}
    right = fg.simulate(scenarios, **study, checkpoint=path)
    header = header_of(path)
    del header["rules"]  # as 0.1.0 wrote it, with counts that show which cells are kept
    for stored in header["cells"]:
        stored["rejections"] = [[150]]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("study.json", json.dumps(header))
    with pytest.warns(UserWarning, match="'through zero' at n = 200 is run again"):
        resumed = fg.simulate(scenarios, **study, checkpoint=path)
    assert resumed.table.rejection_rate.tolist() == [0.5, right.table.rejection_rate[1]]
    assert_same(fg.simulate(scenarios, **study, checkpoint=path), resumed)


def test_more_replications_extend_a_study_under_its_stored_seed(path):
    unseeded = STUDY | {"rng": None, "keep": True, "checkpoint": path}
    first = fg.simulate(**unseeded | {"replications": 70})
    straight = fg.simulate(**STUDY | {"rng": first.seed}, keep=True)
    assert_same(fg.simulate(**unseeded), straight, ("table", "failures", "statistics"))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_stopped_process_resumes_to_the_same_table(how, path):
    script = f"""if True:
        import signal
        import fastgof as fg
        from fastgof._simulation import checkpoint
        signal.signal(signal.SIGINT, signal.default_int_handler)
        checkpoint.SAVE_EVERY_SECONDS = 0.02
        fg.simulate("null", n=[300, 20], replications=10**9, rng=1, checkpoint={str(path)!r},
                    measures="auc")
    """
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.PIPE
    ) as child:
        try:
            while not path.exists() or not header_of(path)["cells"][0]["done"]:
                assert child.poll() is None, child.stderr.read()
                time.sleep(0.005)
            child.send_signal(getattr(signal, how))
            child.communicate(timeout=120)  # the last save waits for the disk
            assert child.returncode != 0
        finally:
            child.kill()
    replications = header_of(path)["cells"][0]["done"] + 500
    study = {"n": [300, 20], "replications": replications, "rng": 1, "measures": "auc"}
    study["null"] = {"n": 20}
    resumed, straight = fg.simulate("null", **study, checkpoint=path), fg.simulate("null", **study)
    assert_same(resumed, straight, ("table", "failures", "estimates"))


class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


class Lock:
    is_held = False

    def __enter__(self):
        Lock.is_held = True
        signal.raise_signal(signal.SIGINT)

    def __exit__(self, *_):
        Lock.is_held = False


def under_a_lock():
    with Lock():
        pass


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("awkward_place", [Finalised, under_a_lock])
def test_ctrl_c_is_never_lost_and_leaves_no_lock_held(awkward_place, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls = []

    def test(model):
        calls.append(model)
        if len(calls) == 1:
            awkward_place()
        return 0.5

    with pytest.raises(KeyboardInterrupt):
        fg.simulate("null", n=50, replications=200, rng=1, tests=[test])
    assert len(calls) < 200
    assert not Lock.is_held
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupt_saves_what_is_done(path):
    calls = []

    def test(model):
        calls.append(model.events)
        if len(calls) == 150:
            raise KeyboardInterrupt
        return model.events / 200

    study = {"n": 200, "tests": test, "replications": 200, "rng": 1}
    with pytest.raises(KeyboardInterrupt):
        fg.simulate("null", **study, alpha=0.5, checkpoint=path)
    done = header_of(path)["cells"][0]["done"]
    resumed = fg.simulate("null", **study, alpha=0.5, checkpoint=path)
    assert 0 < done == 350 - len(calls)
    assert_same(resumed, fg.simulate("null", **study, alpha=0.5))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"rng": 2}, "rng was 1, and is now 2"),
        ({"n": [20, 300]}, r"scenarios\[0\].n was \[20, 200\], and is now \[20, 300\]"),
        ({"scenarios": [fg.Scenario.named("null", truth="x"), "slight_quadratic"]}, "truth was"),
        ({"groups": 8}, "groups was 10, and is now 8"),
        ({"alpha": 0.01}, "alpha was"),
        ({"keep": True}, "keep was False"),
        ({"tests": {"hosmer_lemeshow": lambda model, groups, rule: 0.5}}, "code was None"),
        ({"tests": {"hosmer_lemeshow": "pigeon_heyse_test"}}, "runs was None"),
        ({"measures": "auc"}, "measures was None"),
        ({"vary": {"link": ["probit"]}}, "link was logit"),
        ({"replications": 10}, "already holds 300 replications"),
    ],
)
def test_another_study_is_refused_with_the_difference(changes, reason, path):
    fg.simulate(**STUDY, checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=reason):
        fg.simulate(**STUDY | changes, checkpoint=path)
    assert path.read_bytes() == before


def test_damage_never_changes_the_result(path):
    study = {"n": 30, "replications": 10, "rng": 1, "keep": True, "checkpoint": path}
    scenario = fg.Scenario.named("null")
    expected, whole = fg.simulate(scenario, **study), path.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in range(0, len(whole), 7)]
    refusals = []
    for content in [b"", b"id,died\n1,0\n", whole[: len(whole) // 2], *flipped]:
        path.write_bytes(content)
        try:
            assert_same(fg.simulate(scenario, **study), expected, ("table", "statistics"))
        except ValueError as error:
            refusals.append("is damaged" in str(error) and path.read_bytes() == content)
    assert all(refusals)
    assert len(refusals) > 0.75 * len(flipped)  # the rest hit ZIP fields that nothing reads


def test_a_later_format_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("study.json", '{"format": "fastgof checkpoint", "version": 99}')
    with pytest.raises(ValueError, match="version 99, which needs a newer fastgof"):
        fg.simulate(**STUDY, checkpoint=path)


def test_a_failed_write_keeps_the_old_file(path, monkeypatch):
    fg.simulate(**STUDY, checkpoint=path)
    before = path.read_bytes()

    def full_disk(handle):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        fg.simulate(**STUDY | {"replications": 400}, checkpoint=path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_folder_must_exist(path):
    with pytest.raises(ValueError, match="a folder that exists"):
        fg.simulate(**STUDY, checkpoint=path / "deeper")
