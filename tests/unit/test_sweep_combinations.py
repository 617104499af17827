import numpy as np
import pytest

from orchestrator.config.grid import as_axes, expand, parse_axes
from quidpro.errors import BadInput


def labels(words, source=None):
    return [point.label for point in expand(source, parse_axes(words.split()))]


def test_the_last_key_changes_fastest_and_single_values_name_nothing():
    assert labels("protocol=none,SI_MATE epochs=7 agents=2,4") == [
        "protocol=none agents=2",
        "protocol=none agents=4",
        "protocol=si-mate agents=2",
        "protocol=si-mate agents=4",
    ]


def test_a_key_is_left_out_where_it_does_not_apply():
    assert labels("protocol=none,mate,si-mate protocol.alpha=0,2") == [
        "protocol=none",
        "protocol=mate",
        "protocol=si-mate protocol.alpha=0",
        "protocol=si-mate protocol.alpha=2",
    ]


def test_a_single_value_reaches_the_combinations_that_know_its_key():
    none, mate = expand(None, parse_axes(["protocol=none,mate", "protocol.token=1.5"]))
    assert (none.plan.run.protocol.options, mate.plan.run.protocol.options["token"]) == ({}, 1.5)
    assert mate.label == "protocol=mate"


def test_mappings_list_combinations_that_are_no_cross_product():
    points = expand(None, as_axes({"protocol": ["none", {"name": "mate", "token": 2}]}))
    assert [point.label for point in points] == ["protocol=none", "protocol=mate protocol.token=2"]


def test_null_sets_an_honest_agent_beside_a_deviant():
    assert labels("deviants.0=null,silent") == ["", "deviants.0=silent"]


def test_equal_values_count_once():
    assert labels("protocol=mate protocol.token=1,1.0,1e0,2") == ["protocol.token=1", "protocol.token=2"]


def test_a_preset_lies_under_every_combination():
    points = expand("si-mate", parse_axes(["protocol=mate,none"]))
    assert [(point.plan.run.agents, point.plan.run.seeds) for point in points] == [(4, 5), (4, 5)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("protocol=none,mate protocol.alpha=1,2", "protocol.alpha does not apply to protocol=none"),
        ("protocol=none,mate protocol.tokn=1,2", "protocol.tokn is not a setting"),
        ("protocol=mate,simate", "Did you mean 'si-mate'"),
        ("protocol=mate,none agents=2,1", "with protocol=mate agents=1: agents=1"),
        ("network.topology=full,ring network.degree=2,3", "network.degree does not apply"),
        ("protocol=mate,none mqtt.url=mqtt://localhost", "mqtt.url does not apply to transport=grpc"),
        ("agents=2,", "empty value"),
        ("agents=2 agents=3", "given twice"),
        ("agents", "not of the form key=value"),
    ],
)
def test_one_bad_combination_refuses_them_all(words, message):
    with pytest.raises(BadInput, match=message):
        labels(words)


def test_a_transports_own_keys_do_not_multiply_the_runs_of_another():
    assert labels("transport=grpc,mqtt mqtt.broker=mosquitto,amqtt") == [
        "transport=grpc",
        "transport=mqtt mqtt.broker=mosquitto",
        "transport=mqtt mqtt.broker=amqtt",
    ]


def test_too_many_combinations_are_refused_before_any_is_checked():
    with pytest.raises(BadInput, match="1,000,000,000 combinations"):
        expand(None, as_axes(dict.fromkeys(("seed", "epochs", "nonsense"), range(1000))))


def test_commas_within_brackets_or_quotes_belong_to_a_value():
    assert parse_axes(['a=[1,2],[3,[4,5]],"x,y",1e-3']) == {"a": [[1, 2], [3, [4, 5]], "x,y", 0.001]}


def test_python_gives_several_values_as_any_sequence():
    given = {"seed": range(2), "learner": {"lr": np.array([0.5, 1])}, "game": "coin", "agents": (2, 3)}
    assert as_axes(given) == {"seed": [0, 1], "learner.lr": [0.5, 1], "game": ["coin"], "agents": [2, 3]}


def test_the_keys_of_one_agent_are_left_out_where_they_do_not_apply():
    assert labels("protocol=mate,si-mate population.0.protocol.token=1,2") == [
        "protocol=mate population.0.protocol.token=1",
        "protocol=mate population.0.protocol.token=2",
        "protocol=si-mate",
    ]
    assert labels("protocol=none,mate deviants.0=null,silent") == [
        "protocol=none",
        "protocol=mate",
        "protocol=mate deviants.0=silent",
    ]
    with pytest.raises(BadInput, match="has no deviants"):
        labels("protocol=none deviants.0=silent")
