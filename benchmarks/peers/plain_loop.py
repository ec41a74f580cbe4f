"""What a competent engineer writes in an afternoon: recv, json.loads, NumPy T² and Q, three metric updates.

Usage: plain_loop.py MODEL.npz UNITS INPUT HTTP_PORT [SCORE_OUTPUT]
"""

import json
import sys

import numpy as np
import zmq
from prometheus_client import Counter, Gauge, start_http_server


def main(model_file, unit_count, endpoint, port, score_endpoint=None):
    samples = Counter("pcamon_samples", "Samples scored.", ["unit"])
    statistic = Gauge("pcamon_statistic", "The last sample's.", ["unit", "statistic"])
    stored = dict(np.load(model_file))
    tags = stored["tags"].tolist()
    units = {}
    for name in (f"u{number}" for number in range(int(unit_count))):
        arrays = [stored[key].copy() for key in ("means", "stds", "loadings", "variances")]
        units[name] = (
            *arrays,
            samples.labels(name),
            statistic.labels(name, "t2"),
            statistic.labels(name, "q"),
        )
    source, scores = zmq.Context.instance().socket(zmq.PULL), None
    source.bind(endpoint)
    if score_endpoint:
        scores = zmq.Context.instance().socket(zmq.PUB)
        scores.bind(score_endpoint)
    start_http_server(int(port), "127.0.0.1")

    while True:
        message = json.loads(source.recv())
        means, stds, loadings, variances, count, t2_gauge, q_gauge = units[message["unit"]]
        values = message["values"]
        z = (np.array([values[tag] for tag in tags]) - means) / stds
        t = z @ loadings
        residual = z - loadings @ t
        t2, q = float(t @ (t / variances)), float(residual @ residual)
        count.inc()
        t2_gauge.set(t2)
        q_gauge.set(q)
        if scores:
            body = json.dumps({"time": message["time"], "t2": t2, "q": q}).encode()
            scores.send_multipart([f"score/{message['unit']}/".encode(), body])


if __name__ == "__main__":
    main(*sys.argv[1:])
