"""From a config to the loop's parts. An optional library loads only when it is configured."""

from contextlib import ExitStack, closing
from pathlib import Path

from monitor.config import InputConfig, OutputConfig
from monitor.config.mqtt import MqttInput
from monitor.config.nats import NatsInput, NatsOutput, worker_streams
from monitor.config.opcua import OpcuaInput
from monitor.config.receivers import AlertmanagerOutput, WebhookOutput
from monitor.config.recording import HistoryOutput, RecordingOutput
from monitor.config.zeromq import ZeromqInput, ZeromqOutput
from monitor.daemon.inputs import Inputs
from monitor.daemon.loop import Daemon, system_clock
from monitor.daemon.mailbox import Mailbox
from monitor.daemon.plan import Plan
from monitor.inputs.base import Input
from monitor.inputs.zeromq import ZeromqReader
from monitor.outputs.alertmanager import Alertmanager
from monitor.outputs.base import Output
from monitor.outputs.recording import Recorder
from monitor.outputs.webhook import Webhook
from monitor.outputs.zeromq import ZeromqPublisher
from monitor.storage.journal import Journal
from monitor.storage.store import Store


def open_daemon(plan: Plan, mailbox: Mailbox, stack: ExitStack) -> Daemon:
    """`stack` closes the daemon, and then its store."""
    config = plan.config
    if streams := worker_streams(config.inputs, config.outputs):
        return _open_worker(plan, streams, mailbox, stack)
    journal = Journal(config.state_dir, config.journal.keep, config.journal.most_events)
    stack.callback(journal.close)
    daemon = Daemon(plan, Inputs(open_input, config.state_dir), journal, system_clock, mailbox, open_output)
    return stack.enter_context(closing(daemon))


def _open_worker(
    plan: Plan, streams: tuple[NatsInput, NatsOutput], mailbox: Mailbox, stack: ExitStack
) -> Daemon:
    from monitor.cluster.actions import ActionRouter
    from monitor.cluster.source import StreamSource
    from monitor.cluster.store import StreamStore

    store = stack.enter_context(
        closing(StreamStore(*streams, mailbox.wake, plan.shard, plan.config.trained_units()))
    )
    router = ActionRouter(store, plan.shard)
    with ExitStack() as on_failure:
        source = on_failure.enter_context(closing(StreamSource(streams[0], plan.shard, store)))
        daemon = Daemon(plan, source, store, source.clock, mailbox, open_output, router.route)
        on_failure.pop_all()
    stack.callback(daemon.close)
    router.listen(daemon)
    return daemon


def open_input(config: InputConfig, state_dir: Path) -> Input:
    match config:
        case ZeromqInput():
            return ZeromqReader(config)
        case MqttInput():
            from monitor.inputs.mqtt import MqttReader

            return MqttReader(config, state_dir)
        case OpcuaInput():
            from monitor.inputs.opcua import OpcuaReader

            return OpcuaReader(config)
    raise AssertionError("a `nats` input is a source of its own")


def open_output(config: OutputConfig | HistoryOutput, store: Store) -> Output:
    match config:
        case AlertmanagerOutput():
            return Alertmanager(config, store)
        case WebhookOutput():
            return Webhook(config, store)
        case ZeromqOutput():
            return ZeromqPublisher(config, store)
        case RecordingOutput() | HistoryOutput():
            return Recorder(config)
        case NatsOutput():
            from monitor.cluster.output import StreamOutput

            return StreamOutput(config, store)
