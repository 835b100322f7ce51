import contextlib

import pytest
from binding import Painter
from canvas import Pane


@pytest.fixture(scope="module")
def painter(context):
    with Painter(context) as made:
        yield made


@pytest.fixture
def pane(context, painter):
    with contextlib.closing(Pane(context, painter)) as made:
        yield made
