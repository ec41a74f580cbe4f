"""The names that pcamon uses in NATS."""

import re
from urllib.parse import quote, unquote

SAMPLE_STREAM, SAMPLES = "PCAMON_SAMPLES", "pcamon.samples."
ALARM_STREAM, ALARMS = "PCAMON_ALARMS", "pcamon.alarms."
ACTIONS = "pcamon.orders."
# For samples that name no unit. A unit that is called so keeps it for itself.
UNNAMED = SAMPLES + "_"
BUCKET = "PCAMON_STATE"

# Blanks, wildcards, the escape itself, and a dot that would leave an empty token.
_NOT_IN_SUBJECT = re.compile(r"[\s*>%]|^\.|\.$|\.(?=\.)")


def subject(prefix: str, unit: str) -> str:
    return prefix + _NOT_IN_SUBJECT.sub(lambda match: quote(match[0]).replace(".", "%2E"), unit)


def key(unit: str) -> str:
    """A unit's name in the few characters that a key may have."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: "".join(f"={b:02X}" for b in match[0].encode()), unit)


def unit_of(key: str) -> str:
    return unquote(key.replace("=", "%"))
