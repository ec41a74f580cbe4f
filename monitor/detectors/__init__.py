"""The monitoring methods. Each file holds a detector, which scores rows, and the method that fits it."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from monitor.detectors.base import Detector, Method
from monitor.detectors.classic import ClassicMethod
from monitor.detectors.dynamic import DynamicMethod
from monitor.detectors.factor import FactorMethod
from monitor.detectors.kernel import KernelMethod

# The one list of methods: `--method`, model files, the contract suite and the benchmark all follow it.
METHODS: dict[str, type[Method]] = {
    str(method.detector.__struct_config__.tag): method
    for method in (DynamicMethod, ClassicMethod, FactorMethod, KernelMethod)
}

if TYPE_CHECKING:
    AnyDetector = Detector
else:
    # The union by which msgspec tells the kinds in a model file apart.
    AnyDetector = reduce(or_, (method.detector for method in METHODS.values()))
