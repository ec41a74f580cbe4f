"""The default monitor. docs/method.md gives its equations, and the reason for each step."""

from monitor.detectors.dynamic.fitting import DynamicMethod
from monitor.detectors.dynamic.scoring import Dynamic

__all__ = ["Dynamic", "DynamicMethod"]
