from testbed.drill import by_unit, disturbed, undisturbed, unit_names


def test_killed_worker_killed_leader_and_a_third_shard_change_no_event(tmp_path):
    expected = undisturbed(tmp_path / "calm", units=30, samples=140)
    events, _ = disturbed(tmp_path / "storm", units=30, samples=140, checkpoint_every="2s")
    assert {event["unit"] for event in expected if event["event"] == "cleared"} == set(unit_names(30))
    assert by_unit(events) == by_unit(expected)
