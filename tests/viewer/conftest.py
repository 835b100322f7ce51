import contextlib
import os

import pytest


@pytest.fixture
def steered(request, runtime, offscreen, tmp_path):
    """A job and a viewer that shows it: the viewer's own program, a publisher, or a publisher on another machine."""
    from binding import Publisher, Remotes
    from machines import Machine
    from steering import SIZE, Job

    way, viewer = getattr(request, "param", "own"), offscreen(*SIZE, flags=0)
    with contextlib.ExitStack() as made:
        if way == "own":
            yield Job(viewer), viewer
            return
        machine = Machine(tmp_path, "node") if way == "via" else None
        publisher = made.enter_context(machine.publisher() if machine else Publisher())
        viewer.watch(os.getpid(), remotes=machine and made.enter_context(Remotes(machine.via())))
        yield Job(publisher), viewer
