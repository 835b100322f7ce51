/* What the mouse and the keys do in a pane that has a camera, or whose job asks for its events. */
#include "viewer/scene/input.h"

#include <math.h>
#include <string.h>

enum { MAX_STEP_MS = 100, SHIFT_SPEED = 4 };

static const double DOLLY_IN_A_NOTCH = 1.2, DOLLY_LIMIT = 1e4; /* the second is a share of the first distance */
static const double FLY_SPEED = 0.75, TURN_SPEED = 1.2;        /* distances to the target, and radians, a second */

/* In pairs of opposites. */
static const int flight_keys[] = {'W', 'S', 'D', 'A', TP_KEY_UP, TP_KEY_DOWN, TP_KEY_LEFT, TP_KEY_RIGHT};

/* All zero is none. */
typedef struct motion {
    double orbit[2], pan[2]; /* the cursor's, in heights of the pane */
    double notches;
    double fly[3], turn; /* forwards, right and up, in distances to the target; and anticlockwise */
} motion;

static tp_pose moved(const tp_control_state *camera, const motion *by)
{
    tp_pose pose = camera->pose;
    tp_basis axes = tp_pose_basis(&pose, camera->up);
    double distance = tp_pose_distance(&pose), height = 2 * distance * tan(camera->fov * M_PI / 360);
    tp_pose_shift(&pose, axes.forward, distance * by->fly[0]);
    tp_pose_shift(&pose, axes.right, distance * by->fly[1] - height * by->pan[0]);
    tp_pose_shift(&pose, camera->up, distance * by->fly[2]);
    tp_pose_shift(&pose, axes.down, -height * by->pan[1]);
    if (by->orbit[0] != 0 || by->orbit[1] != 0)
        tp_pose_orbit(&pose, camera->up, -M_PI * by->orbit[0], M_PI * by->orbit[1]);
    if (by->turn != 0) {
        tp_pose before = pose;
        tp_pose_orbit(&pose, camera->up, by->turn, 0);
        const double *from = pose.position, *to = before.position;
        tp_pose_shift(&pose, (double[]){to[0] - from[0], to[1] - from[1], to[2] - from[2]}, 1);
    }
    if (by->notches != 0) {
        double home = tp_pose_distance(&camera->home), wanted = distance * pow(DOLLY_IN_A_NOTCH, -by->notches);
        tp_pose_set_distance(
            &pose, fmin(fmax(wanted, fmin(home / DOLLY_LIMIT, distance)), fmax(home * DOLLY_LIMIT, distance)));
    }
    return pose;
}

/* With a motion, the change gets the pose that results. One that the control refuses is dropped. */
static void send(const tp_pane_table *table, uint64_t key, tp_change change, const motion *by)
{
    if (!key)
        return;
    tp_controls_lock(table->controls);
    tp_control *control = tp_controls_at(table->controls, key);
    if (control && by) {
        change.flags |= TP_CHANGE_POSE;
        change.pose = moved(&control->state, by);
    }
    if (control)
        (void)tp_controls_steer(table->controls, control, change);
    tp_controls_unlock(table->controls);
}

/* Of the first pane in sight that has the camera. */
static const tp_scene_pane *first_with_camera(const tp_scene *scene, const tp_scene_pane *pane)
{
    uint32_t place = 0;
    while (scene->leaders[place]->camera != pane->camera)
        place++;
    return scene->leaders[place];
}

static tp_size camera_size(const tp_scene *scene, const tp_scene_pane *pane)
{
    return tp_box_size(first_with_camera(scene, pane)->picture);
}

bool tp_scene_report_camera_sizes(const tp_scene *scene, const tp_pane_table *table, tp_view_state *state)
{
    bool has_reported = false;
    for (uint32_t place = 0; place < scene->page.count; place++) {
        const tp_scene_pane *pane = scene->leaders[place];
        tp_pane_state *own = &state->panes[pane->id];
        tp_size size = tp_box_size(pane->picture);
        uint64_t camera = pane->has_frame && first_with_camera(scene, pane) == pane ? pane->camera : 0;
        if (camera && (own->sized_camera != camera || !tp_size_equal(own->camera_size, size))) {
            send(table, camera, (tp_change){.size = size}, NULL);
            has_reported = true;
        }
        own->sized_camera = camera;
        own->camera_size = size;
    }
    for (uint32_t id = 0; id < table->count; id++)
        state->panes[id].sized_camera = scene->in_sight[id] ? state->panes[id].sized_camera : 0;
    return has_reported;
}

/* Events --------------------------------------------------------------------------------------------------------- */

static tp_steered_pane steered(const tp_scene *scene, const tp_scene_pane *pane)
{
    if (!pane || scene->state.paused || !(pane->camera || pane->listener))
        return (tp_steered_pane){0};
    tp_steered_pane found = {pane->id, pane->camera, pane->listener, camera_size(scene, pane)};
    memcpy(found.name, pane->label.name, sizeof found.name);
    return found;
}

static void send_event(tp_input *input, const tp_steered_pane *to, const tp_event *event)
{
    const double *cursor = input->state->cursor;
    tp_position at = {.tile = -1};
    for (uint32_t place = 0; place < input->scene.page.count && input->state->has_cursor; place++) {
        const tp_scene_pane *pane = input->scene.leaders[place];
        if (pane->id != to->id || !tp_pane_has_picture(pane))
            continue;
        at = tp_view_locate(&pane->view, &pane->tiling, cursor[0] - pane->picture.x, cursor[1] - pane->picture.y);
        at.tile = tp_box_has(pane->picture, cursor) && event->type != TP_EVENT_LEAVE ? at.tile : -1;
    }
    bool is_one_of_many = event->type == TP_EVENT_MOVE || event->type == TP_EVENT_SCROLL || event->repeat;
    const uint32_t buttons = TP_BUTTON_LEFT | TP_BUTTON_RIGHT | TP_BUTTON_MIDDLE;
    tp_change change = {.flags = is_one_of_many ? TP_CHANGE_INTERIM : 0,
                        .event = {event->type, event->key, event->button, input->buttons & buttons, event->modifiers,
                                  event->repeat, event->scroll, cursor[0], cursor[1], at.x, at.y, at.tile}};
    memcpy(change.event.pane, to->name, sizeof to->name);
    send(input->table, to->listener, change, NULL);
}

bool tp_input_aim(tp_input *input, const tp_event *event, bool is_taken)
{
    bool is_viewers = event->modifiers & (TP_MODIFIER_ALT | TP_MODIFIER_CONTROL);
    const tp_scene_pane *pane = is_taken || is_viewers || !input->state->has_cursor
                                    ? NULL
                                    : tp_scene_hit(&input->scene, input->state->cursor).pane;
    tp_steered_pane next = steered(&input->scene, pane);
    if (next.listener != input->pointed.listener || next.id != input->pointed.id)
        send_event(input, &input->pointed, &(tp_event){.type = TP_EVENT_LEAVE});
    input->pointed = next;
    return next.camera || next.listener;
}

void tp_input_steer(tp_input *input, const tp_event *event, const double by[2])
{
    const tp_steered_pane *pane = &input->pointed;
    if (event->type != TP_EVENT_LEAVE) /* during a drag */
        send_event(input, pane, event);
    if (!pane->camera)
        return;
    motion change = {.notches = event->type == TP_EVENT_SCROLL ? fmin(fmax(event->scroll, -12), 12) : 0};
    bool drags = event->type == TP_EVENT_MOVE && input->buttons && input->dragged;
    double *part =
        input->buttons == TP_BUTTON_LEFT && !(event->modifiers & TP_MODIFIER_SHIFT) ? change.orbit : change.pan;
    for (int axis = 0; axis < 2 && drags; axis++)
        part[axis] = by[axis] / pane->size.height;
    if (drags || change.notches != 0)
        send(input->table, pane->camera, (tp_change){.flags = TP_CHANGE_INTERIM, .size = pane->size}, &change);
}

/* Keys ----------------------------------------------------------------------------------------------------------- */

static uint32_t flight_bit(int key)
{
    for (uint32_t i = 0; i < TP_COUNT(flight_keys); i++)
        if (flight_keys[i] == key)
            return 1u << i;
    return 0;
}

void tp_input_fly(tp_input *input)
{
    tp_flight *flight = &input->flight;
    uint64_t now = tp_now();
    double seconds = fmin((double)(now - flight->stepped_at) / TP_NS_PER_MS, MAX_STEP_MS) / 1000, along[4];
    flight->stepped_at = now;
    for (int pair = 0; pair < 4; pair++)
        along[pair] = seconds * ((double)(flight->keys >> 2 * pair & 1) - (flight->keys >> 2 * pair >> 1 & 1));
    double speed = FLY_SPEED * (flight->is_fast ? SHIFT_SPEED : 1);
    if (flight->keys)
        send(input->table, flight->camera, (tp_change){.flags = TP_CHANGE_INTERIM, .size = flight->size},
             &(motion){.fly = {speed * along[0], speed * along[1], speed * along[2]}, .turn = TURN_SPEED * along[3]});
}

static tp_steered_pane camera_in_focus(const tp_input *input, const tp_event *event)
{
    bool is_viewers = event->modifiers & (TP_MODIFIER_ALT | TP_MODIFIER_CONTROL);
    return steered(&input->scene, is_viewers ? NULL : tp_scene_focus(&input->scene));
}

/* The pane in focus; or if that has no use for the key, the first that gives events. */
static tp_steered_pane listener_in_focus(const tp_scene *scene, int key)
{
    const tp_scene_pane *pane = tp_scene_focus(scene);
    if (!pane || (pane->camera && (flight_bit(key) || key == 'F')))
        return steered(scene, pane);
    for (uint32_t place = 0; place < scene->page.count && !pane->listener; place++)
        pane = scene->leaders[place];
    return steered(scene, pane);
}

static struct tp_held_key *find_held_key(tp_input *input, int key)
{
    for (struct tp_held_key *each = input->held_keys; each < input->held_keys + TP_MAX_HELD_KEYS; each++)
        if (each->key == key)
            return each;
    return NULL;
}

static void send_key(tp_input *input, const tp_event *event)
{
    struct tp_held_key *held = find_held_key(input, event->key);
    if (event->type == TP_EVENT_KEY_DOWN && !event->repeat) {
        /* A program may send presses and never a release, so there is always an entry for the next. */
        held = held ? held : find_held_key(input, 0);
        held = held ? held : input->held_keys;
        *held = (struct tp_held_key){event->key, listener_in_focus(&input->scene, event->key)};
    }
    if (held)
        send_event(input, &held->pane, event);
    if (held && event->type == TP_EVENT_KEY_UP)
        held->key = 0;
}

void tp_input_release_all(tp_input *input)
{
    tp_input_lay_out(input);
    for (const struct tp_held_key *each = input->held_keys; each < input->held_keys + TP_MAX_HELD_KEYS; each++)
        if (each->key)
            send_key(input, &(tp_event){.type = TP_EVENT_KEY_UP, .key = each->key});
    for (uint32_t button; (button = input->buttons & -input->buttons);) {
        input->buttons ^= button;
        send_event(input, &input->pointed, &(tp_event){.type = TP_EVENT_BUTTON_UP, .button = button});
    }
}

void tp_input_steer_by_key(tp_input *input, const tp_event *event)
{
    bool is_down = event->type == TP_EVENT_KEY_DOWN;
    send_key(input, event);

    tp_flight *flight = &input->flight;
    tp_steered_pane pane = camera_in_focus(input, event);
    uint32_t bit = flight_bit(event->key);
    bool is_shift = event->key == TP_KEY_LEFT_SHIFT || event->key == TP_KEY_RIGHT_SHIFT;
    if (bit && !event->repeat)
        tp_input_fly(input);
    flight->is_fast = is_shift ? is_down : event->modifiers & TP_MODIFIER_SHIFT;
    if (!is_down)
        flight->keys &= ~bit;
    else if (bit && pane.camera && !event->repeat)
        *flight = (tp_flight){flight->keys | bit, flight->is_fast, pane.camera, pane.size, flight->stepped_at};
}

bool tp_input_press_on_camera(tp_input *input, const tp_event *event)
{
    tp_steered_pane pane = camera_in_focus(input, event);
    if (event->key == 'F' && !event->repeat)
        send(input->table, pane.camera, (tp_change){.flags = TP_CHANGE_RESET, .size = pane.size}, NULL);
    return flight_bit(event->key) & (pane.camera ? UINT32_MAX : input->flight.keys);
}
