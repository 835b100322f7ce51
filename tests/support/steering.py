"""A job's controls through the C interface, and where a viewer of 800x500 has its widgets."""

import os

import numpy as np
from binding import Event, Struct, check, ffi, lib
from reading import read
from support import eventually
from window import BUTTON_DOWN, BUTTON_UP

SIZE, PANEL = (800, 500), 520
PICTURE = np.s_[52:436, :PANEL]  # of the only pane, beside the panel; with no panel it is 800 wide
TRACK, FIELD = (527, 712), 750  # along x
TOOLS = {"map": 60, "range": 170, "channel": 260, "layers": 330, "pause": 410, "history": (447, 723), "save": 760}
LEFT, RIGHT = lib.TP_BUTTON_LEFT, lib.TP_BUTTON_RIGHT
SHIFT, CONTROL = lib.TP_MODIFIER_SHIFT, lib.TP_MODIFIER_CONTROL
INTEGER, LOG = lib.TP_SLIDER_INTEGER, lib.TP_SLIDER_LOG


def row(index):
    """The y of a row's middle."""
    return 68 + 26 * index


def item(index, opener=14):
    """The y of an item of the menu whose widget is at that y."""
    return opener + 22 * (index + 1)


def row_text(pixels, index, part=np.s_[PANEL + 4 : 640]):
    return read(pixels[row(index) - 9 : row(index) + 8, part].clip(80))  # the clip hides a slider's bar


class Job:
    """`owner` is a Publisher or a Viewer."""

    def __init__(self, owner):
        self.owner, self.is_viewer = owner, hasattr(owner, "capture")
        self.controls = (lib.tp_viewer_controls if self.is_viewer else lib.tp_publisher_controls)(owner)

    def show(self, name, array, **options):
        self.owner.show(array, name, **options) if self.is_viewer else self.owner.publish(name, array, **options)

    def slider(self, name, low, high, initial, flags=0):
        return lib.tp_controls_slider.outputs(self.controls, name, low, high, initial, flags)[0]

    def checkbox(self, name, initial=False):
        return lib.tp_controls_checkbox.outputs(self.controls, name, initial)[0]

    def choice(self, name, choices, initial=0):
        return choices[lib.tp_controls_choice.outputs(self.controls, name, [*choices, None], initial)[0]]

    def button(self, name):
        return lib.tp_controls_button.outputs(self.controls, name)[0]

    def remove(self, name):
        check(lib.tp_controls_remove(self.controls, name))

    def camera(self, name, panes=(), **fields):
        desc = Struct("tp_camera_desc", panes=[*panes, None], **fields)
        check(lib.tp_controls_camera(self.controls, name, desc, camera := Struct("tp_camera")))
        return camera

    def events(self, name):
        """Each is a dict, since an event's name does not outlive the next call."""
        found = []
        while check(lib.tp_controls_next_event(self.controls, name, event := Event())) == lib.TP_OK:
            found.append({field: getattr(event, field) for field in event.fields})
        return found

    def wait(self, milliseconds):
        wait = lib.tp_viewer_wait_input if self.is_viewer else lib.tp_publisher_wait_input
        return check(wait(self.owner, milliseconds)) == lib.TP_OK


def listed(**fields):
    """The name, type, value and range of each widget of this process."""
    found = []

    def visit(user, control):
        found.append(tuple(ffi.string(getattr(control, part)).decode() for part in ("name", "type", "value", "takes")))

    check(lib.tp_control_list(Struct("tp_feed_filter", pid=os.getpid(), **fields), visit, None))
    return found


def drag(viewer, start, *path, button=LEFT, modifiers=0):
    points = [{"window_x": x, "window_y": y, "modifiers": modifiers} for x, y in (start, *path)]
    viewer.send(BUTTON_DOWN, button=button, **points[0])
    for point in points[1:]:
        viewer.send(lib.TP_EVENT_MOVE, **point)
    viewer.send(BUTTON_UP, button=button, **points[-1])


def has_row(viewer, index, label):
    eventually(lambda: row_text(viewer.pixels(), index).startswith(label))


def project(camera, point):
    """To pixels, and the depth."""
    seen = np.linalg.inv(camera.c2w) @ [*point, 1]
    return np.array([*(np.array(camera.K) @ seen[:3])[:2] / seen[2], seen[2]])
