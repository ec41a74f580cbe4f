import pytest
import yaml

from monitor.config.draft import draft_config
from monitor.plant.grouping import group_tags
from monitor.preprocess.patterns import matching

CASES = {
    "TI101 FIC102.PV FIC102.SP PDI-201A LT_215 XV2001 TT2002": "100:3 200:2 2000:2",
    "R1_TI101 R1_FI101 R10_TI101 R10_PI3 ambient": "R1:2 R10:2",
    "21-TI-101 21FIC102 22TI101 22-FI-7": "21:2 22:2",
    "TT_Reactor PIC_Reactor_top TT_Dryer FT-Dryer PDT_Dryer": "Reactor:2 Dryer:3",
    "TI_1 TI_2 FI_3 FI_4": "unit:4",
    "reactor_temp reactor_level FEED_001 FEED_002": "reactor:2 FEED:2",
    "Site/A/Dryer/T Site/A/Dryer/F Site/B/Dryer/T Site/B/Dryer/F": "A-Dryer:2 B-Dryer:2",
    "L1.Mill.TI1.PV L1.Mill.FI1.PV L1.Kiln.Fan.Speed L1.Kiln.Burner.Flow": "Mill:2 Kiln:2",
    r"\\PI1\TI101 \\PI1\FI102 \\PI1\TI201 \\PI1\FI202": "100:2 200:2",
    "Flow[t/h] Temp[C] Level[%] Speed": "unit:4",
    "K1_Flow[t/h] K1_Temp[C] K2_Flow[t/h] K2_Temp[C]": "K1:2 K2:2",
    "on:a on:b 1.5/#x 1.5/*": "on:2 1_5:2",
}


@pytest.mark.parametrize(("names", "expected"), CASES.items())
def test_tags_are_grouped_by_their_names_and_the_draft_picks_just_those(names, expected):
    tags = names.split()
    units, left_out = group_tags(tags)
    assert " ".join(f"{unit.name}:{len(unit.tags)}" for unit in units) == expected
    assert sorted([*left_out, *(tag for unit in units for tag in unit.tags)]) == sorted(tags)
    written = yaml.safe_load(draft_config(units, tags, {"odd\nname: x": "text"}, {}))["units"]
    assert {name: matching(it["tags"], tags) for name, it in written.items()} == {
        it.name: it.tags for it in units
    }


def test_the_folder_above_a_unit_is_its_area():
    units, _ = group_tags([f"Site/{area}/{unit}/{tag}" for area, unit in ("Ax", "Ay", "Bz") for tag in "TF"])
    assert [(unit.area, unit.name) for unit in units] == [("A", "x"), ("A", "y"), ("B", "z")]
