"""What a word means where a number is expected, in files and live."""

import re
import unicodedata

# Any word among numbers is a missing value. These mark a sensor even where it gave no number at all.
STATUS = re.compile(
    r"[-–—?*#.\s]+|#\D.*|\[-\d+\].*|-?1\.#.*|[<(]?(n[./]?a\.?|n\.?v\.?|[-+]?nan|nat|null|none|nil)[>)]?"
    r"|[-+]?(inf|infinity|∞)|(bad|uncertain).*|.*(time ?out|timed out|fail|error|out ?of ?(range|serv)).*"
    r"|.*(outrange|(over|under) ?(range|flow)|no (good )?(data|sample|result|value)|not ?connect|comm ).*"
    r"|err|fault|invalid|missing|unknown|undefined|offline|disconnected|shutdown|stale|questionable"
    r"|scan off|calc off|configure|pt created|intf shut|arc off-line|unit down|tag not found|[io]op[-+]?"
    r"|fehler|störung|ungültig|erreur|défaut|falha|fallo|ошибка|нет данных|坏值|坏点|无效|故障|无数据|欠測",
    re.IGNORECASE,
)

# A spreadsheet saves them in its own language.
BOOLEANS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "истина"], 1.0),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar", "ложь"], 0.0),
}
_PAIRS = [
    *("on off", "open closed", "opened close", "open shut", "running stopped", "run stop", "started stopped"),
    *("yes no", "active inactive", "enabled disabled", "ein aus", "auf zu", "ja nein", "marche arrêt"),
]
# The two states of a pump, a valve or a switch.
_STATES = {word: value for pair in _PAIRS for word, value in zip(pair.split(), (1.0, 0.0), strict=True)}


def state_of(word: str) -> float | None:
    """1 or 0, however the word is padded or typed."""
    return _STATES.get(unicodedata.normalize("NFKC", word).strip(" \t\r\n\0.").casefold())
