"""A config and all the models it names, read whole before anything uses them."""

import os
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from monitor.cluster.shard import EVERY_UNIT, Shard
from monitor.config import Config, OutputConfig, load_config
from monitor.config.nats import NatsOutput, worker_streams
from monitor.config.recording import HistoryOutput, RecordingOutput
from monitor.engine.spec import UnitSpec
from monitor.errors import ConfigError
from monitor.inputs.extras import require_extras
from monitor.inputs.fit import fit_inputs


class Plan(NamedTuple):
    config: Config
    # Those of the shard.
    specs: dict[str, UnitSpec]
    shard: Shard = EVERY_UNIT

    @property
    def outputs(self) -> list[OutputConfig | HistoryOutput]:
        """Those to open. A worker's `nats` output is its store."""
        is_worker = worker_streams(self.config.inputs, self.config.outputs)
        listed = [each for each in self.config.outputs if not (is_worker and isinstance(each, NatsOutput))]
        history = self.config.history
        recordings = [each for each in listed if isinstance(each, RecordingOutput)]
        folder = history.folder or self.config.state_dir / "history"
        # The history's bounds would remove a recording's files.
        while folder.resolve() in {each.folder.resolve() for each in recordings}:
            folder = folder.with_name(f"{folder.name}_")
        # A worker needs no disk, so it does without a history unless it has one or is told where.
        if not history.enabled or (is_worker and not history.folder and not _can_write(folder)):
            return [*listed]
        elsewhere = (
            unit for it in recordings for unit in (self.config.units if it.units is None else it.units)
        )
        return [*listed, HistoryOutput(history, folder, frozenset(elsewhere))]


def _can_write(folder: Path) -> bool:
    return os.access(
        next(it for it in (folder, *folder.absolute().parents) if os.access(it, os.F_OK)), os.W_OK
    )


def load_plan(path: Path, shard: Shard = EVERY_UNIT, listen: str | None = None) -> Plan:
    config = load_config(path)
    require_extras(config)
    if not worker_streams(config.inputs, config.outputs) and shard.total > 1:
        raise ConfigError(f"--shard needs a `nats` input, and {path} has none")
    if listen:
        try:
            config.http = replace(config.http, listen=listen)
        except ValueError as error:
            raise ConfigError(f"--listen: {error}") from None
    specs: dict[str, UnitSpec] = {}
    for name in config.trained_units():
        if shard.owns(config.shard_key(name)):
            specs[name] = config.load_spec(name, specs)
    return Plan(fit_inputs(config, specs), specs, shard)
