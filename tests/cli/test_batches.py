"""Batches through the real command."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from monitor.demo.batch_reactor import TAGS, stack
from testbed import plant
from testbed.batch_plant import biased, runs, stalled, trained, write
from testbed.support import pcamon, pcamon_json

BATCHES = ("--batch", "batch", "--phase", "phase")
TODAY = [*runs(2, 7), biased(runs(3, 7)[2])]


def test_train_names_the_unusual_batches_and_score_gives_verdicts(tmp_path):
    good = runs(30, 0)
    good[4], good[9] = biased(good[4], size=6), stalled(good[9])
    table, model = stack(good), tmp_path / "model"
    count = np.concatenate([np.arange(len(run.phases)) for run in good])
    write(tmp_path / "good.csv", table, step=count)
    said = pcamon(
        "train", tmp_path / "good.csv", *BATCHES, "-o", model, "--report", tmp_path / "t.html"
    ).stdout
    assert "raise alarms: B005, B010." in said
    assert "5% of batches" in said
    assert "The course of a good batch" in (tmp_path / "t.html").read_text()
    assert pcamon_json("inspect", model)["tags"] == TAGS

    today = write(tmp_path / "today.csv", stack(TODAY, 31))
    today.write_text(today.read_text().replace("batch", "lot", 1))
    summary = pcamon_json(
        "score", model, today, "--batch", "lot", "-o", tmp_path / "out.csv", "--report", tmp_path / "s.html"
    )
    assert [(it["batch"], it["verdict"]) for it in summary["batches"]] == [
        ("B031", "good"),
        ("B032", "good"),
        ("B033", "abnormal"),
    ]
    assert set(pl.read_csv(tmp_path / "out.csv").filter(alarm=1)["batch"]) == {"B033"}
    assert all(
        words in (tmp_path / "s.html").read_text() for words in ("Batch scores", "Batch B033", "good batches")
    )
    assert "no tag batch" in pcamon("score", model, today, status=2).stderr


@pytest.mark.parametrize("names", [["007", "008"], ["2026010412000000001", "2026010412000000002"]])
def test_names_that_look_like_numbers_keep_every_digit(tmp_path, names):
    trained().save(tmp_path / "model")
    today = write(tmp_path / "today.csv", stack(TODAY[:2]))
    today.write_text(today.read_text().replace("B001", names[0]).replace("B002", names[1]))
    verdicts = pcamon_json("score", tmp_path / "model", today)["batches"]
    assert [(it["batch"], it["verdict"]) for it in verdicts] == [(name, "good") for name in names]


def test_long_whole_numbers_name_batches_in_python():
    names, stream = [2026010412000000001, 2026010412000000002], trained().stream()
    sample = {"phase": TODAY[0].phases[0], **dict(zip(TAGS, TODAY[0].values[0], strict=True))}
    assert [stream.push(sample, batch=name).batch for name in names] == list(map(str, names))
    frame = pl.DataFrame([sample | {"batch": name} for name in names])
    assert list(trained().score(frame).batch) == list(map(str, names))


def test_batches_that_share_their_times_are_taken_apart(tmp_path):
    trained().save(tmp_path / "model")
    times = np.concatenate([plant.times(len(run.phases)) for run in TODAY])
    shared = write(tmp_path / "shared.csv", replace(stack(TODAY), times=times))
    summary = pcamon_json("score", tmp_path / "model", shared)
    assert [it["verdict"] for it in summary["batches"]] == ["good", "good", "abnormal"]
    frame = pl.read_csv(shared, try_parse_dates=True)
    np.testing.assert_allclose(trained().score(frame).q, trained().score(stack(TODAY)).q, rtol=1e-3)


@pytest.mark.parametrize(
    ("count", "options", "status", "words"),
    [
        (8, (), 0, "pass --batch 'batch'"),
        (8, BATCHES, 0, "too few to confirm"),
        (3, BATCHES, 2, "too few batches"),
        (8, ("--batch", "TI201"), 2, "does not name batches"),
        (8, ("--batch", "batch", "--phase", "TI201"), 2, "does not name phases"),
        (8, ("--phase", "phase"), 2, "also give batch"),
        (8, (*BATCHES, "--modes", "2"), 2, "is for a continuous unit"),
    ],
)
def test_training_says_what_is_amiss(tmp_path, count, options, status, words):
    data = write(tmp_path / "data.csv", stack(runs(count, 0)))
    done = pcamon("train", data, *options, "-o", tmp_path / "model", status=status)
    assert words in done.stdout + done.stderr


def test_end_quality_is_estimated_from_the_batch_so_far(tmp_path):
    made, fresh, model = runs(40, 0), runs(15, 1), tmp_path / "model"
    lab = pl.DataFrame(
        {"batch": [f"B{n:03}" for n in range(1, 41)], "impurity": [it.impurity for it in made]}
    )
    lab.reverse().head(38).write_csv(tmp_path / "lab.csv")
    data = write(tmp_path / "data.csv", stack(made)), tmp_path / "lab.csv"
    fit = pcamon_json(
        "regress", *data, *BATCHES, "--target", "impurity", "-o", model, "--report", tmp_path / "r.html"
    )
    assert (fit["batches"], fit["notes"]) == (38, ["These batches have no quality: B001, B002."])
    assert fit["targets"]["impurity"]["progress"][0]["q2"] < 0.1 < 0.8 < fit["targets"]["impurity"]["q2"]
    assert pcamon_json("inspect", model)["kind"] == "batch_quality"

    today = write(tmp_path / "today.csv", stack(fresh))
    ends = pcamon_json("score", model, today, "-o", tmp_path / "out.csv")["batches"]
    truth = np.array([it.impurity for it in fresh])
    assert np.mean((truth - [it["impurity"] for it in ends]) ** 2) < 0.3 * truth.var()
    # The future has no say.
    pl.read_csv(today).head(50).write_csv(today)
    (so_far,) = pcamon_json("score", model, today)["batches"]
    assert so_far["impurity"] == pytest.approx(pl.read_csv(tmp_path / "out.csv")["impurity"][49], rel=1e-5)
    assert (
        "a row for each batch"
        in pcamon("regress", data[0], *BATCHES, "--target", "impurity", status=2).stderr
    )


def test_a_configs_unit_may_be_of_batches(tmp_path):
    config = tmp_path / "pcamon.yaml"
    config.write_text(
        "units:\n  r1: {model: r1.model, tags: ['*I2*'], train: {batch: batch, phase: phase}}\n"
    )
    pcamon("train", write(tmp_path / "good.csv", stack(runs(25, 0))), "--config", config)
    events = pcamon_json("score", write(tmp_path / "today.csv", stack(TODAY)), "--config", config)["events"]
    assert [it["outcome"]["verdict"] for it in events if it["alarm"] == "batch"] == [
        "good",
        "good",
        "abnormal",
    ]


def test_the_demo_gives_each_of_its_batches_its_verdict():
    said = pcamon("demo", "--batch", "--seconds", 3).stdout
    assert all(
        words in said for words in ("B041 was good", "B042 was abnormal", "B043 was overlong", "ALARM")
    )
