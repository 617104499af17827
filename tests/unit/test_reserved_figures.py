"""A plugin's figure must not replace a column that the run measures."""

import pytest

from quidpro.plugins.checks import BadPlugin, expect_figures


@pytest.mark.parametrize("name", ["efficiency", "return_0", "messages", "messages_gift", "payload_bytes"])
def test_the_name_of_a_measured_column_is_refused(name):
    with pytest.raises(BadPlugin, match=f"'{name}', a name that metrics.csv keeps"):
        expect_figures("figures()", {name: [1.0]}, seeds=1)
