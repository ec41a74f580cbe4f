"""The three dashboards. Every query aggregates `instance` away, so several workers read as one."""

from typing import Any

from grafana_foundation_sdk.builders import common, dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model

from deploy.grafana.panels import (
    GREY,
    SOURCE,
    dashed,
    figure,
    graph,
    listing,
    logarithmic,
    name,
    setting,
    timeline,
    with_line_at,
    words,
)
from monitor.web.views import CONDITIONS

_COLOURS = {"alarm": "red", "unwatched": "orange", "attention": "yellow"}
_STATES = words({code: (state, _COLOURS.get(state, "text")) for code, state in enumerate(CONDITIONS)})
_HEALTH = words({0: ("failing", "red"), 1: ("working", GREY)})
# Grafana's ways of escaping each miss the quote or the backslash, and PromQL needs none between backticks.
_UNIT = "unit=`${unit:raw}`"
_NO_BACKTICK = "/^[^`]*$/"
_DAEMONS_DOWN = 'sum(1 - up{job="pcamon"})'


def _rate(counter: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({counter}[$__rate_interval]))"


def _board(uid: str, title: str, panels: list[Any], *variables: Any) -> model.Dashboard:
    others = dashboard.DashboardLink("pcamon").type(model.DashboardLinkType.DASHBOARDS).tags(["pcamon"])
    board = dashboard.Dashboard(title).uid(uid).tags(["pcamon"]).refresh("30s").time("now-3h", "now")
    board.tooltip(model.DashboardCursorSync.CROSSHAIR).link(others.keep_time(True).include_vars(True))
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    board.variables([source, *variables])
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return board.build()


def _plant() -> model.Dashboard:
    state = "max by (unit) (pcamon_unit_state)"

    def units_in(condition: str, title: str) -> Any:
        trouble = (1, _COLOURS[condition]) if condition in _COLOURS else None
        return figure(title, f"sum({state} == bool {CONDITIONS.index(condition)})", trouble=trouble)

    units = listing(
        "Units, the worst first",
        {"State": state, "Recent peak over limit": "max by (unit) (pcamon_statistic_peak_ratio)"},
        height=12,
        sort_by="State",
    )
    coloured = [setting("mappings", _STATES), setting("custom.cellOptions", {"type": "color-text"})]
    active = "max by (unit, alarm, state) (pcamon_alarm_state and on (unit, alarm) pcamon_alarm_active == 1)"
    raised = "round(sum by (alarm) (increase(pcamon_alarms_raised_total[10m])))"
    frequent = "topk(10, round(sum by (unit, alarm) (increase(pcamon_alarms_raised_total[$__range]))) > 0)"
    load = {
        "Last day": 'max by (unit) (pcamon_alarm_load{window="1d"})',
        "Last 30 days": 'max by (unit) (pcamon_alarm_load{window="30d"})',
        "False, of those judged": "max by (unit) (pcamon_false_alarm_ratio)",
    }
    panels = [
        units_in("alarm", "In alarm"),
        units_in("unwatched", "Not watched"),
        units_in("attention", "To check"),
        units_in("stopped", "Stopped"),
        figure("Units", f"count({state})"),
        figure("Daemons down", _DAEMONS_DOWN, trouble=(1, "red")).description("Their units are not listed."),
        listing("Incidents", {"": "max by (incident, first_seen_in, state) (pcamon_incident_info)"}),
        listing(
            "Their units, by onset",
            {"Place": "max by (incident, unit) (pcamon_incident_unit_order)"},
        ).sort_by([common.TableSortByFieldState().display_name("Place")]),
        units.decimals(2).override_by_name("State", coloured),
        listing("Active alarms", {"": active}, height=12),
        graph("Alarms per 10 minutes", {"{{alarm}}": raised}).fill_opacity(30).min(0).decimals(0),
        listing("Most frequent alarms", {"Raised": frequent}, sort_by="Raised"),
        listing("Alarm load", load, width=24, sort_by="Last day").override_by_name(
            "False, of those judged", [setting("unit", "percentunit")]
        ),
    ]
    return _board("pcamon-plant", "Plant overview", panels)


def _unit() -> model.Dashboard:
    def of(metric: str, by: str = "") -> str:
        return f"max by ({by}) (pcamon_{metric}{{{_UNIT}}})"

    def rate(metric: str, by: str = "") -> str:
        return _rate(f"pcamon_{metric}_total{{{_UNIT}}}", by)

    def variable(word: str, query: str) -> Any:
        chosen = dashboard.QueryVariable(word).label(word.title()).datasource(SOURCE).query(query)
        return chosen.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED).sort(
            model.VariableSort.ALPHABETICAL_ASC
        )

    one = f'{{{_UNIT}, statistic="$statistic"}}'
    against_limit = graph(
        "$statistic against its limit",
        {"value": f"max(pcamon_statistic{one})", "limit": f"max(pcamon_limit{one})"},
        width=24,
    )
    against_limit.repeat("statistic").repeat_direction("h").max_per_row(4)
    peak = f"max by (statistic) (max_over_time(pcamon_statistic_peak_ratio{{{_UNIT}}}[$__rate_interval]))"
    peaks = graph("Peak of the last two minutes, over the limit", {"{{statistic}}": peak})
    mode = f'{of("mode", "mode")} or on () label_replace({of("unit_info")}, "mode", "none", "", "")'
    alarms = (
        f"max by (alarm) (pcamon_alarm_active{{{_UNIT}}} == 1"
        f" or increase(pcamon_alarms_raised_total{{{_UNIT}}}[$__rate_interval]) > bool 0)"
    )
    suspects = listing(
        "Suspects",
        {
            "Share": of("suspect_share_ratio", "tag"),
            "Value": of("suspect_value", "tag"),
            "Expected": of("suspect_expected", "tag"),
        },
        sort_by="Share",
    )
    estimates = {
        f"{{{{tag}}}} {part}": of(f"soft_sensor_{part}", "tag") for part in ("estimate", "low", "high")
    }
    panels = [
        figure("State", of("unit_state")).mappings(_STATES),
        name("Quality", of("quality", "quality"), "{{quality}}"),
        name("Mode", mode, "{{mode}}"),
        figure("Last sample", f"1000 * {of('last_sample_timestamp_seconds')}").unit("dateTimeFromNow"),
        name("Model", of("model_info", "model, method"), "{{model}} {{method}}"),
        figure("Model age", f"time() - {of('model_trained_timestamp_seconds')}").unit("s"),
        dashed(logarithmic(against_limit), "B"),
        with_line_at(logarithmic(peaks), 1),
        timeline(
            "Alarms", {"{{alarm}}": alarms}, words({0: ("normal", "transparent"), 1: ("active", "red")})
        ),
        graph("Alarm load", {"last {{window}}": of("alarm_load", "window")}).min(0).decimals(0),
        graph(
            "False alarms, of those judged in 30 days", {"false": of("false_alarm_ratio")}, unit="percentunit"
        ).min(0),
        suspects.override_by_name("Share", [setting("unit", "percentunit")]),
        graph("Suspects' shares", {"{{tag}}": of("suspect_share_ratio", "tag")}, unit="percentunit").min(0),
        listing("Faulty sensors", {"": of("tag_fault", "tag, fault")}, width=8),
        graph("Faulty sensors, counted", {"{{fault}}": of("tags_faulty", "fault")}, width=8).min(0),
        graph(
            "Samples a second",
            {
                "scored": rate("samples"),
                "{{quality}}": rate("samples_impaired", "quality"),
                "missed": rate("samples_missed"),
                "skipped": rate("samples_skipped"),
            },
            width=8,
        ),
        graph(
            "Share of samples over a limit",
            {
                "now": f"{rate('samples_exceeded')} / {rate('samples')}",
                "recent": of("model_exceedance_ratio"),
            },
            unit="percentunit",
        ).min(0),
        graph("Drift, in training deviations", {"{{tag}}": of("tag_drift_deviations", "tag")}),
        graph("Tags at a drifted or accepted level", {"{{level}}": of("tags_off_level", "level")}).min(0),
        listing("New levels", {"Offset": of("tag_level_offset", "tag, level")}),
        dashed(graph("Soft sensors, with 95% intervals", estimates, unit="none"), "B", "C"),
        graph("Soft sensors' corrections", {"{{tag}}": of("soft_sensor_bias", "tag")}, unit="none"),
        timeline(
            "Soft sensors' inputs",
            {"{{tag}}": of("soft_sensor_outside", "tag")},
            words({0: ("calibrated", "transparent"), 1: ("outside the applicability domain", "yellow")}),
        ),
    ]
    statistics = variable("statistic", f"label_values(pcamon_limit{{{_UNIT}}}, statistic)")
    statistics.multi(True).include_all(True).current(model.VariableOption(text="All", value="$__all"))
    units = variable("unit", "label_values(pcamon_unit_info, unit)").regex(_NO_BACKTICK)
    return _board("pcamon-unit", "Unit", panels, units, statistics)


def _service() -> model.Dashboard:
    job = '{job="pcamon"}'
    lost = {
        "missed": _rate("pcamon_samples_missed_total"),
        "skipped: {{reason}}": _rate("pcamon_samples_skipped_total", "reason"),
        "stream restarts": _rate("pcamon_stream_restarts_total"),
    }
    deliveries = {
        "{{output}} delivered": _rate("pcamon_output_events_total", "output"),
        "{{output}} failed": _rate("pcamon_output_failures_total", "output"),
    }
    lags = {
        "scoring": "max(pcamon_processing_lag_seconds)",
        "{{output}}": "max by (output) (pcamon_output_lag_seconds)",
    }
    links = {
        "input {{input}}": "min by (input) (pcamon_input_connected)",
        "output {{output}}": "min by (output) (pcamon_output_healthy)",
    }
    lost_events = {
        "the journal": "sum(pcamon_journal_events_lost_total)",
        "{{output}}: {{reason}}": "sum by (output, reason) (pcamon_output_events_lost_total)",
    }
    slow_nodes = {"{{input}}": "max by (input) (pcamon_input_slow_nodes)"}
    reloads = "round(sum by (result) (increase(pcamon_reloads_total[$__rate_interval])))"
    panels = [
        figure("Daemons up", f"sum(up{job})"),
        figure("Daemons down", _DAEMONS_DOWN, trouble=(1, "red")),
        figure("Journal", "min(pcamon_journal_healthy)").mappings(_HEALTH),
        figure("Last reload", "min(pcamon_last_reload_successful)").mappings(_HEALTH),
        figure("Since the last start", f"time() - max(process_start_time_seconds{job})").unit("s"),
        name("Version", "count by (version) (pcamon_build_info)", "{{version}}"),
        graph("Samples scored a second", {"scored": _rate("pcamon_samples_total")}, width=8).min(0),
        graph("Samples not scored, a second", lost, width=8).min(0),
        graph(
            "Messages rejected a second",
            {"{{reason}}": _rate("pcamon_messages_rejected_total", "reason")},
            width=8,
        ).min(0),
        timeline("Inputs and outputs", links, _HEALTH, width=8),
        graph("Lag", lags, width=8, unit="s").min(0),
        graph("Deliveries a second", deliveries, width=8).min(0),
        graph("Events lost since the start", lost_events, width=12).min(0),
        graph("Slow OPC UA nodes", slow_nodes, width=12).min(0),
        graph(
            "CPU cores",
            {
                "all daemons": _rate(f"process_cpu_seconds_total{job}"),
                "the busiest": f"max(rate(process_cpu_seconds_total{job}[$__rate_interval]))",
            },
            width=8,
        ).min(0),
        graph(
            "Memory", {"all daemons": f"sum(process_resident_memory_bytes{job})"}, width=8, unit="bytes"
        ).min(0),
        graph("Reloads", {"{{result}}": reloads}, width=8).draw_style(options.GraphDrawStyle.BARS).min(0),
    ]
    return _board("pcamon-service", "Service health", panels)


def build() -> dict[str, str]:
    """Each file's name and text."""
    encoder = JSONEncoder(sort_keys=True, indent=1)
    return {f"{board.uid}.json": encoder.encode(board) + "\n" for board in (_plant(), _unit(), _service())}
