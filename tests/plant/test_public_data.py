from testbed import incidents


def test_tennessee_eastman_in_six_units_meets_its_targets(data, tmp_path):
    figures = incidents.tep_area(incidents.train_area(tmp_path))
    assert {name: value for name, value in figures.items() if not incidents.meets_target(name, value)} == {}
