"""What words in a file mean: status words, the names of special columns, and text made safe to write."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from monitor.errors import TableError
from monitor.records import name_some


def any_of(words: str) -> re.Pattern[str]:
    return re.compile(f"(?:{words})", re.IGNORECASE)


GOOD = any_of(r"good.*|ok\.?|true|valid|normal|gut|bon|bueno|bom|хорош..|好|良好|正常")
TOTAL = any_of(
    r"((grand |sub)?totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert|(min|max)(imum|\.)?"
    r"|std?\.? ?dev\.?|standard deviation|variance|%? ?rsd( ?\(?%\)?)?"
    r"|[lu]sl|(low|lower|high|upper)( spec\.?)? limit|合计|总计|平均值?|最[大小]值|标准差):?"
)
UNIT = any_of(
    r"[\[(].*[\])]|.*[°%/³²µμ℃].*|[kmgh]?(pa|bar|w|wh|v|a|g|l|m|hz|j|n|s)[ag]?|psi[ag]?|deg ?[cfk]?"
    r"|[cfkht-]|[mk][vamsl]|[kmg]?va[r]?|volts?|amps?|watts?|degrees?.*|ntu|ft|lbs?|gal|sec|hrs?|cp|cst|brix|db|lux|ohms?|mmhg|atm|torr|rpm|pp[mb]|[kmg]?scmh|[gl]pm|m3|cm|ph|mol|min"
)

# These are matched against `plain` names.
TIME_NAME = any_of(
    r"(utc|local|sample|event|source|unix|epoch)?(date|time|datetime|timestamp|timestring|tstamp|ts|epoch)"
    r"(utc|local|s|sec|ms|us|ns|min|h)?|zeit|zeitstempel|datum|uhrzeit|fecha|hora|heure|время|дата|时间|日期"
    r"|時間|時刻|日時|시간"
)
COUNTER_NAME = any_of(
    r"|unnamed\d*|index|idx|id|no|nr|num|number|counter|seq|year|序号|编号"
    r"|(row|record|sample|obs|observation|line|run|case)(s|no|nr|num|number|id|index|names?)?"
)
LABEL_NAME = any_of(
    r".*(grade|product|produkt|recipe|batch|lot|charge|material|sku|sorte|type|mode)(code|id|name|no|nr|number)?"
)
TAG_NAME = any_of(
    r"(tag|var|variable|point|item|sensor|signal|channel|parameter|metric)(name|id|path)?"
    r"|name|field|attribute|analyte|messstelle|тег|параметр|位号|测点|变量|标签"
)
# Of what a tag belongs to, in a long file.
SOURCE_NAME = any_of(
    r"(measurement|device|machine|asset|equipment|host|station|site|plant|line|area|location|node|pump|meter"
    r"|instrument|sensor|element|object|well|turbine|reactor|tank|anlage|maschine|gerät|设备)(name|id|no|nr|path)?"
)
REMARK_NAME = any_of(
    r"(operator|analyst|user|technician|shift|crew|comment|remark|note|method)(s|name|id)?|.*by"
)
VALUE_NAME = any_of(
    r"(var|tag|num|numeric|float)?value[xy]?|val|v|reading|(mess)?wert|valor|valeur|数?值|значение"
)
QUALITY_NAME = any_of(
    r"(opc|data)?(quality|status|validity)(code)?|q|qualität|qualité|calidad|qualidade|качество|质量|状态"
)
UNIT_NAME = any_of(r"(eng|engineering)?units?|uom|eu|einheit|unité|unidad|单位")

# A spreadsheet runs a cell that starts so as a formula. Apostrophes count, so that guarding can be undone.
FORMULA = r"^('*\s*[=+\-@＝＋－＠]|'*[\t\r])"


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def tidy(text: str) -> str:
    """A name as its author meant it: one spelling of each accent, no padding, no guard against formulas."""
    text = unicodedata.normalize("NFC", re.sub(r"\x1b\[[\d;]*m|[\0\ufeff\u200b]", "", text))
    text = re.sub(r"\s*[\r\n]\s*", " ", text).strip()
    return text[1:] if text.startswith("'") and re.match(FORMULA, text[1:]) else text


def default_name(column: int) -> str:
    return f"column{column + 1}"


def refuse_repeats(tags: Iterable[str], place: str) -> None:
    if repeated := [tag for tag, count in Counter(tags).items() if count > 1]:
        raise TableError(
            f"{place}: more than one column is named {name_some(repeated)}; rename or remove one"
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
