from monitor.cluster.subjects import key, subject


def test_names_that_nats_does_not_allow_stay_apart():
    names = ["a.b", "a..b", ".a", "a.", "a b", "a%20b", "*", ">", "é", "a=2Eb"]
    assert [subject("", name) for name in names] == [
        "a.b", "a%2E.b", "%2Ea", "a%2E", "a%20b", "a%2520b", "%2A", "%3E", "é", "a=2Eb",
    ]  # fmt: skip
    assert len({key(name) for name in names}) == len(names)
