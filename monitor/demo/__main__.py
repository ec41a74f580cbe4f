"""`python -m monitor.demo` writes two files of the simulated plant, to try the commands on."""

import sys
from pathlib import Path

import numpy as np

from monitor.demo.reactor import SECONDS_PER_SAMPLE
from monitor.demo.tower import PLANT_TAGS, Plant
from monitor.tables import write_csv

_START = 1_767_225_600.0
_NORMAL, _LATER = Path("normal.csv"), Path("later.csv")

if _NORMAL.exists() or _LATER.exists():
    sys.exit(f"{_NORMAL} or {_LATER} is already here")
plant = Plant(seed=1)
rows = plant.run(5500)
plant.reactor.fouling = 0.3
rows = np.concatenate([rows, plant.run(200)])
times = _START + SECONDS_PER_SAMPLE * np.arange(len(rows), dtype=np.float64)
for path, span in ((_NORMAL, slice(5000)), (_LATER, slice(5000, None))):
    write_csv(dict(zip(PLANT_TAGS, rows[span].round(4).T, strict=True)), path, times[span])
print(f"Wrote {_NORMAL}, and {_LATER}, in whose last 200 rows the reactor's jacket is fouled.")
