import pytest

from akasha_session.watch.density import count_formatting


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("**a** and **b**", 4),
        ("Call `f(**kwargs)` or ``a ` 2**3``, **now**", 2),
        ("**`name`**", 2),
        ("```py\nx = 2**8\n```\n**Done**", 2),
        ("1. So:\r\n   ~~~\r\n   src/**/*.py\r\n   ~~~\r\n**Done**", 2),
        ("````\n```\n**\n```\n````\n**", 1),
        ("```\ncut short: 2**", 0),
        ("```2**2``` **a**\n**b**", 4),
        ("a stray ` and **bold**\nand ` another", 2),
    ],
)
def test_marks_in_code_are_not_formatting(text, marks):
    assert count_formatting(text) == (len(text), marks)
