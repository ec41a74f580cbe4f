"""pcamon beside its peers: `python -m benchmarks.speed [daemon] [latency] [python] [commands]`.

Every ratio comes from one run, in CPU time, with one BLAS thread on both sides.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import contextlib
import io
import itertools
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks import load, synthetic
from benchmarks.timing import call_seconds, duration, process_cost
from monitor.tables import read_table, write_csv
from testbed.support import DATA

WIDTH = 52
PCAMON = Path(sys.executable).with_name("pcamon")


def report(work, beside, ours, theirs, target, show=duration):
    """A ratio above 1 is in our favour."""
    ratio = theirs / ours
    verdict = "" if ratio >= target else ", missed"
    print(
        f"| {work} | {show(ours)} | {beside}: {show(theirs)} | {ratio:.2f}x | {target:g}x{verdict} |",
        flush=True,
    )


def megabytes(size):
    return f"{size:.0f} MB"


def daemon(scratch):
    default, classic = synthetic.model(WIDTH), synthetic.model(WIDTH, "classic")
    folders = (scratch / str(number) for number in itertools.count())

    def rate(kind, model, messages, units=1, each=1):
        with kind(next(folders), model, units) as live:
            seconds = load.seconds_per_sample(live, messages, each)
            return seconds, psutil.Process(live.process.pid).memory_info().rss / 1e6

    rows = synthetic.rows(600_000, WIDTH)
    messages = load.json_samples(rows)
    plain, _ = rate(load.plain_loop, classic, messages)
    normal, _ = rate(load.daemon, default, messages)
    report("Daemon, a JSON sample per message", "plain loop", normal, plain, 5)
    blocks, _ = rate(load.daemon, default, load.msgpack_blocks(np.tile(rows, (5, 1))), each=500)
    report("Daemon, MessagePack blocks of 500", "plain loop", blocks, plain, 20)

    messages = load.json_samples(rows, units=1000)
    many, resident = rate(load.daemon, default, messages, 1000)
    report("Daemon, 1,000 units", "plain loop", many, rate(load.plain_loop, classic, messages, 1000)[0], 2)
    report("The same, resident memory", "limit", resident, 500, 1, megabytes)

    biased, dead = rows + np.eye(WIDTH)[7] * 50, rows.copy()
    dead[:, 3:48:9] = np.nan
    for work, faulty in (("every sample exceeds", biased), ("5 tags dead", dead)):
        report(
            f"Daemon, {work}", "itself", rate(load.daemon, default, load.json_samples(faulty))[0], normal, 0.5
        )


def latency(scratch):
    messages, found = load.json_samples(synthetic.rows(20_000, WIDTH)), []
    for kind, method in ((load.daemon, "dynamic"), (load.plain_loop, "classic")):
        with kind(scratch / method, synthetic.model(WIDTH, method), scores=True) as live:
            found.append(np.quantile(load.latencies(live, messages), 0.99))
    report("Sample to score at 1,000 a second, 99th percentile", "plain loop", *found, 0.5)


def python(_):
    import pandas as pd
    from process_improve.multivariate.methods import PCA as ImprovePca
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import StandardScaler

    from benchmarks.peers.sklearn_script import statistics

    model, training = synthetic.model(WIDTH, "classic", 500), synthetic.rows(500, WIDTH, seed=0)
    components, rows = len(model.baseline.detector.variances), synthetic.rows(100_000, WIDTH)
    with contextlib.redirect_stdout(io.StringIO()):
        from pyphi import calc as pyphi

        theirs = pyphi.pca(training, components)
    stream = model.stream()
    samples = itertools.cycle([dict(zip(model.tags, row, strict=True)) for row in rows[:5000].tolist()])
    arrays = itertools.cycle(list(rows[:5000, None]))
    report(
        "`stream.push`, `classic`",
        "pyphi",
        call_seconds(lambda: stream.push(next(samples)), 5000),
        call_seconds(lambda: pyphi.pca_pred(next(arrays), theirs), 5000),
        2,
    )

    scaler = StandardScaler().fit(training)
    pca = PCA(components).fit(scaler.transform(training))
    improve = ImprovePca(n_components=components).fit(pd.DataFrame(scaler.transform(training)))
    peers = {
        "scikit-learn": call_seconds(lambda: statistics(pca, scaler.transform(rows))),
        "pyphi": call_seconds(lambda: pyphi.pca_pred(rows, theirs)),
        "process-improve": call_seconds(lambda: improve.diagnose(pd.DataFrame(scaler.transform(rows)))),
    }
    fastest = min(peers, key=peers.get)
    report(
        "`model.score`, 100,000 rows, `classic`",
        fastest,
        call_seconds(lambda: model.score(rows)),
        peers[fastest],
        2,
    )
    _leave_one_out()


def _leave_one_out():
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import LeaveOneOut, cross_val_predict

    from monitor.soft_sensors.fitting import fit_soft_sensor

    table = read_table([DATA / "reference/gasoline_nir.csv"])
    fit = partial(fit_soft_sensor, table, "octane", cv="loo", scale="center")
    tried = len(fit().targets["octane"].rmsecv_curve)
    x, y = table.values[:, 1:], table.values[:, 0]

    def theirs():
        for components in range(1, tried + 1):
            cross_val_predict(PLSRegression(components, scale=False), x, y, cv=LeaveOneOut())

    ours = call_seconds(fit)
    report(
        f"PLS, leave-one-out, 1 to {tried} components",
        "scikit-learn",
        ours,
        call_seconds(theirs, rounds=2),
        10,
    )


def commands(scratch):
    data, script = scratch / "plant.csv", [sys.executable, Path(__file__).parent / "peers/sklearn_script.py"]
    rows = synthetic.rows(1_000_000, WIDTH)
    write_csv(dict(zip(synthetic.tags(WIDTH), rows.T, strict=True)), data, synthetic.times(len(rows)))
    theirs = process_cost(*script, "train", data, scratch / "theirs", rounds=2)
    ours = process_cost(PCAMON, "train", data, "--method", "classic", "-o", scratch / "classic", rounds=2)
    report("`pcamon train`, 1,000,000 rows, `classic`", "script", ours.seconds, theirs.seconds, 2)
    report("The same, peak memory", "script", ours.megabytes, theirs.megabytes, 2, megabytes)
    ours = process_cost(PCAMON, "train", data, "-o", scratch / "default", rounds=2)
    report("The same, default method", "script", ours.seconds, theirs.seconds, 1)
    theirs = process_cost(*script, "score", scratch / "theirs", data, scratch / "out.csv", rounds=2)
    ours = process_cost(PCAMON, "score", scratch / "default", data, "-o", scratch / "out.csv", rounds=2)
    report("`pcamon score`, 1,000,000 rows", "script", ours.seconds, theirs.seconds, 3)
    ours, theirs = (
        process_cost(PCAMON, "--help", rounds=10),
        process_cost(sys.executable, "-c", "import numpy", rounds=10),
    )
    report("`pcamon --help`", "`import numpy`", ours.seconds, theirs.seconds, 0.5)


def main():
    parts = {part.__name__: part for part in (daemon, latency, python, commands)}
    print("| Work | pcamon | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
