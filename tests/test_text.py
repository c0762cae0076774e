import math

import pytest

from bayesreg.support.text import number, visible


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0"),
        (-0.012345, "-0.0123"),
        (9.996, "10.0"),
        (123456.7, "123,457"),
        (2.5e-9, "2.5e-09"),
        (math.inf, "∞"),
        (math.nan, "–"),
    ],
)
def test_number(value, text):
    assert number(value) == text


def test_only_control_characters_are_spelt_out():
    assert visible("体重 <b>\x1b[0m\n\u202e") == r"体重 <b>\x1b[0m\n\u202e"
