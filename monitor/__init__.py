"""Online process monitoring with PCA."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from monitor.errors import InputError, PcamonError

if TYPE_CHECKING:
    from monitor.api.analysis import analyze
    from monitor.api.regression import regress
    from monitor.model import Model, load_model, train

__all__ = ["InputError", "Model", "PcamonError", "analyze", "load_model", "regress", "train"]
_MODULES = {"analyze": "monitor.api.analysis", "regress": "monitor.api.regression"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `pcamon --help` does not wait for NumPy.
    if name not in __all__:
        raise AttributeError(f"module 'monitor' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "monitor.model")), name)
