"""The published schema of the plan. `make check-protos` keeps it up to date."""

import json
from pathlib import Path

import jsonschema
import pytest

from tests.support.runs import plan_for

SCHEMA = json.loads((Path(__file__).parents[2] / "protos/quidpro/v1/plan.schema.json").read_bytes())


def sent_plan(words=""):
    return json.loads(plan_for(words).model_dump_json(exclude={"lacking"}))


@pytest.mark.parametrize(
    "words",
    [
        "game=pd",
        "game=harvest network.window=episode deviants.0=silent population.1.learner=ppo trace.epochs=1",
    ],
)
def test_a_plan_fits_the_schema(words):
    jsonschema.validate(sent_plan(words), SCHEMA)


def test_a_later_release_may_add_keys():
    plan = sent_plan()
    for group in (plan, plan["game"], plan["run"], plan["run"]["network"], plan["run"]["network"]["outage"]):
        group["added_later"] = 1
    jsonschema.validate(plan, SCHEMA)


def test_a_key_of_the_wrong_type_does_not_fit():
    plan = sent_plan()
    plan["game"]["action_counts"] = 4
    with pytest.raises(jsonschema.ValidationError, match="array"):
        jsonschema.validate(plan, SCHEMA)
