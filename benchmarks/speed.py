"""pcamon beside its peers: `python -m benchmarks.speed [plant] [flood] [latency] [python] [commands]`.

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
from testbed.input_servers import Broker
from testbed.support import DATA, eventually

WIDTH, PLANT_SECONDS = 52, 52
PCAMON = Path(sys.executable).with_name("pcamon")


def report(work, beside, ours, theirs, target=None, show=duration):
    """A ratio above 1 is in our favour."""
    ratio = theirs / ours
    verdict = "none" if target is None else f"{target:g}x" + ("" if ratio >= target else ", missed")
    print(
        f"| {work} | {show(ours)} | {beside}: {show(theirs)} | {ratio:.2f}x | {verdict} |",
        flush=True,
    )


def megabytes(size):
    return f"{size:.0f} MB"


def plant(scratch):
    """Long enough for the history to be written once within the time that counts."""
    default, classic, units = synthetic.model(WIDTH), synthetic.model(WIDTH, "classic"), 1000
    rows = synthetic.rows(units * PLANT_SECONDS, WIDTH)
    messages, plain = load.json_samples(rows, units), {}
    for work, bursts, target in (("evenly spread", False, 1.5), ("in one burst each second", True, 2)):
        with load.plain_loop(scratch / f"plain {work}", classic, units) as live:
            plain[bursts] = load.paced(live, messages[: 12 * units], units, bursts)
        with load.daemon(scratch / work, default, units) as live:
            ours = load.paced(live, messages, units, bursts)
            resident = psutil.Process(live.process.pid).memory_info().rss / 1e6
        report(f"1,000 units at 1 Hz, {work}", "plain loop", ours, plain[bursts], target)
    report("The same, resident memory", "limit", resident, 500, 1, megabytes)

    with load.daemon(scratch / "gateway", default, units, own_tags=True) as live:
        ours = load.paced(live, load.plant_wide_samples(rows, units), 1, samples_each=units)
    report("The same, in one plant-wide message each second", "plain loop, bursts", ours, plain[True])
    with (
        _mqtt(scratch) as (source, send),
        load.daemon(scratch / "mqtt", default, units, inputs=[source]) as live,
    ):
        eventually(lambda: live.metric("pcamon_input_connected") == 1)
        ours = load.paced(live, messages, units, send=send)
    report("The same, evenly spread over MQTT", "plain loop, ZeroMQ", ours, plain[False])


@contextlib.contextmanager
def _mqtt(folder):
    """The daemon's input, and a function that publishes to it."""
    from paho.mqtt.client import CallbackAPIVersion, Client

    broker, client = Broker(folder).start(), Client(CallbackAPIVersion.VERSION2)
    try:
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        source = {"kind": "mqtt", "url": broker.url, "topics": [{"topic": "plant"}]}
        yield source, partial(client.publish, "plant", qos=1)
    finally:
        client.loop_stop()
        broker.stop()


def flood(scratch):
    default, classic = synthetic.model(WIDTH), synthetic.model(WIDTH, "classic")
    folders = (scratch / str(number) for number in itertools.count())

    def rate(kind, model, messages, units=1, each=1, **config):
        with kind(next(folders), model, units, **config) as live:
            return load.seconds_per_sample(live, messages, each)

    rows = synthetic.rows(600_000, WIDTH)
    messages = load.json_samples(rows)
    plain, normal = rate(load.plain_loop, classic, messages), rate(load.daemon, default, messages)
    report("A flood, a JSON sample per message", "plain loop", normal, plain, 5)
    messages = load.msgpack_blocks(np.tile(rows, (5, 1)))
    for work, history, target in (("MessagePack blocks of 500", True, 12), ("blocks, no history", False, 20)):
        ours = rate(load.daemon, default, messages, each=500, history={"enabled": history})
        report(f"A flood, {work}", "plain loop", ours, plain, target)

    messages = load.json_samples(rows, units=1000)
    many, plain = rate(load.daemon, default, messages, 1000), rate(load.plain_loop, classic, messages, 1000)
    report("A flood, 1,000 units", "plain loop", many, plain, 2)

    biased, dead = rows + np.eye(WIDTH)[7] * 50, rows.copy()
    dead[:, 3:48:9] = np.nan
    for work, faulty in (("every sample exceeds", biased), ("5 tags dead", dead)):
        report(
            f"A flood, {work}", "itself", rate(load.daemon, default, load.json_samples(faulty)), normal, 0.5
        )


def latency(scratch):
    messages, found = load.json_samples(synthetic.rows(20_000, WIDTH)), []
    for kind, method in ((load.daemon, "dynamic"), (load.plain_loop, "classic")):
        with kind(scratch / method, synthetic.model(WIDTH, method), scores=True) as live:
            found.append(np.quantile(load.latencies(live, messages), 0.99))
    report("Sample to score at 1,000 a second, 99th percentile", "plain loop", *found)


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
    parts = {part.__name__: part for part in (plant, flood, latency, python, commands)}
    print("| Work | pcamon | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
