"""Prometheus metrics, read from the daemon when it is scraped."""

import platform
from importlib.metadata import version

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, ProcessCollector, generate_latest

from monitor.engine.ingest.wire import REASONS
from monitor.service import Service
from monitor.times import Now
from monitor.web import incidents, unit_metrics
from monitor.web.exposition import Exposition, label
from monitor.web.views import Figures, HealthSnapshot, Snapshot

FAMILIES = (
    unit_metrics.FAMILIES
    | incidents.FAMILIES
    | {
        "build_info": "The versions of pcamon and Python.",
        "messages_rejected_total": "Messages that could not be read.",
        "input_connected": "1 while the input has a peer.",
        "input_healthy": "0 while the input cannot get samples from its server.",
        "input_slow_nodes": "OPC UA nodes that the server samples more slowly than it was asked to.",
        "processing_lag_seconds": "Time since no message was waiting to be scored.",
        "reloads_total": "Reloads, by result.",
        "last_reload_successful": "0 after a failed reload.",
        "journal_healthy": "0 while events cannot be saved, or the journal is damaged.",
        "journal_events_lost_total": "Events that were published, and that the journal lacks.",
        "output_healthy": "0 while the output's receiver does not take events.",
        "output_lag_seconds": "Time since the output last had nothing left to deliver.",
        "output_events_total": "Events delivered.",
        "output_events_lost_total": "Events that will never be delivered.",
        "output_failures_total": "Attempts at delivery that failed.",
    }
)


def metrics_page(service: Service) -> Blueprint:
    blueprint = Blueprint("metrics", __name__)
    process = CollectorRegistry()
    ProcessCollector(registry=process)
    build = f"{label('version', version('pcamon'))},{label('python', platform.python_version())}"

    def gather(now: Now) -> tuple[HealthSnapshot, list[tuple[Snapshot, Figures]]]:
        return HealthSnapshot.of(service, now), [
            (Snapshot.of(u), Figures.of(u, now)) for u in service.units.values()
        ]

    @blueprint.get("/metrics")
    def metrics() -> Response:
        health, units = service.call(gather)
        page = Exposition(FAMILIES)
        page.add("build_info", build, 1)
        _add_health(page, health)
        for snapshot, figures in units:
            unit_metrics.add_unit(page, snapshot, figures)
        incidents.add_incidents(
            page, *service.call(lambda _: (service.incidents.areas, service.incidents.listed(False)))
        )
        body = page.text().encode() + generate_latest(process)
        return Response(body, content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return blueprint


def _add_health(page: Exposition, health: HealthSnapshot) -> None:
    for reason in dict.fromkeys([*REASONS, *health.rejected]):
        page.add("messages_rejected_total", label("reason", reason), health.rejected.get(reason, 0))
    for name, connected in health.inputs.items():
        page.add("input_connected", label("input", name), connected)
        page.add("input_healthy", label("input", name), name not in health.input_problems)
        page.add("input_slow_nodes", label("input", name), health.slow_nodes.get(name, 0))
    page.add("processing_lag_seconds", "", health.lag)
    for result in ("ok", "failed"):
        page.add("reloads_total", label("result", result), health.reloads.get(result, 0))
    page.add("last_reload_successful", "", not health.reload_problem)
    page.add("journal_healthy", "", not health.journal_problem)
    page.add("journal_events_lost_total", "", health.journal_lost)
    for progress in health.outputs:
        output = label("output", progress.name)
        page.add("output_healthy", output, not progress.problem)
        page.add("output_lag_seconds", output, progress.lag)
        page.add("output_events_total", output, progress.delivered)
        page.add("output_failures_total", output, progress.failures)
        for reason, count in progress.lost.items():
            page.add("output_events_lost_total", f"{output},{label('reason', reason)}", count)
