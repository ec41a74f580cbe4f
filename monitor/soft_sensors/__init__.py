"""Estimates of what is measured only in the lab. Scoring needs NumPy alone; fitting needs SciPy."""

from monitor.soft_sensors.sensor import Prediction, SoftSensor

__all__ = ["Prediction", "SoftSensor"]
