"""From a table of normal operation to a baseline."""

from monitor.training.calibration import HeldOut
from monitor.training.fitting import Training, fit, fit_baseline

__all__ = ["HeldOut", "Training", "fit", "fit_baseline"]
