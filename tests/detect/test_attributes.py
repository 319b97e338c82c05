from benchmarks.attributes import blamed


def test_a_bystander_is_blamed_in_at_most_one_incident_in_twenty():
    assert sum(bool(blamed([0, n], is_routed=False)) for n in range(200)) <= 10


def test_a_worse_model_on_a_quarter_of_requests_is_named():
    assert [blamed([0, n], is_routed=True) for n in range(100)].count("model") >= 90
