"""What the running command was given, for the head of its report."""

import shlex

import click
from click.core import ParameterSource

from monitor.records import name_some

# These say where results go, and change none.
_OUTPUTS = ("output", "report", "export", "as_json")


def sources() -> dict[str, str]:
    context = click.get_current_context()
    named, words = {}, []
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in _OUTPUTS or context.get_parameter_source(name) in (None, ParameterSource.DEFAULT):
            continue
        given = context.params[name]
        values = list(map(str, given if isinstance(given, tuple) else [given]))
        if isinstance(parameter, click.Argument):
            named[name.capitalize()] = name_some(values, 20)
        elif isinstance(given, bool):
            words.append((parameter.opts if given else parameter.secondary_opts)[-1])
        else:
            words += [word for value in values for word in (parameter.opts[-1], value)]
    return named | {"Options": shlex.join(words) or "the defaults"}
