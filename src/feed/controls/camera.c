/* A job's side of a camera. */
#include "feed/controls/pace.h"
#include "feed/controls/table.h"

#include <math.h>
#include <string.h>

enum { REST_MS = 200, DEFAULT_WIDTH = 640, DEFAULT_HEIGHT = 480, DEFAULT_FOV = 50, DEFAULT_DISTANCE = 3 };

struct tp_camera_history {
    tp_size pane;      /* as a viewer last reported it, or 0 */
    uint64_t moved_at; /* by a user */
    tp_camera last;    /* that the job was given; zero before the first */
    bool awaits_rest;
    uint64_t read_at; /* on the job's clock, which stands still while it waits for input */
    tp_pace pace;
};

void tp_camera_note_change(tp_control *control, const tp_change *change)
{
    struct tp_camera_history *self = control->camera;
    if (!self)
        return;
    bool moves = change->flags & (TP_CHANGE_POSE | TP_CHANGE_RESET);
    control->has_news |= moves || self->pane.width != change->size.width || self->pane.height != change->size.height;
    self->pane = change->size;
    if (moves) {
        control->is_touched = !(change->flags & TP_CHANGE_RESET);
        self->moved_at = control->is_touched ? tp_now() : 0;
    }
}

uint64_t tp_camera_rests_at(const tp_control *control)
{
    const struct tp_camera_history *self = control->camera;
    return self && self->awaits_rest ? self->moved_at + (uint64_t)REST_MS * TP_NS_PER_MS : UINT64_MAX;
}

void tp_camera_note_rest(tp_control *control)
{
    control->camera->awaits_rest = false;
}

static tp_control_state state_of(const tp_camera_desc *desc)
{
    tp_control_state state = {.type = TP_CONTROL_CAMERA, .up = {0, 0, 1}, .fov = desc->fov ? desc->fov : DEFAULT_FOV};
    if (desc->up[0] || desc->up[1] || desc->up[2])
        tp_normalise(memcpy(state.up, desc->up, sizeof state.up));
    memcpy(state.home.position, desc->position, sizeof desc->position);
    memcpy(state.home.target, desc->target, sizeof desc->target);
    if (tp_pose_distance(&state.home) == 0)
        state.home = tp_pose_facing(desc->target, state.up, DEFAULT_DISTANCE);
    state.pose = state.home;
    return state;
}

/* A reduced size has the pane's frustum exactly, so rounding makes its two focal lengths differ a little. */
static tp_camera camera_of(const tp_control_state *state, tp_size pane, double divisor)
{
    tp_camera camera = {sizeof camera, (uint32_t)ceil(pane.width / divisor), (uint32_t)ceil(pane.height / divisor)};
    tp_basis axes = tp_pose_basis(&state->pose, state->up);
    for (int row = 0; row < 3; row++) {
        const double columns[] = {axes.right[row], axes.down[row], axes.forward[row], state->pose.position[row]};
        memcpy(camera.c2w[row], columns, sizeof columns);
        camera.target[row] = state->pose.target[row];
    }
    double focal = pane.height / (2 * tan(state->fov * M_PI / 360));
    camera.K[0][0] = focal * camera.width / pane.width;
    camera.K[1][1] = focal * camera.height / pane.height;
    camera.K[0][2] = camera.width / 2.0;
    camera.K[1][2] = camera.height / 2.0;
    camera.K[2][2] = camera.c2w[3][3] = 1;
    return camera;
}

static tp_size first_size(const tp_camera_desc *desc)
{
    return (tp_size){desc->width ? desc->width : DEFAULT_WIDTH, desc->height ? desc->height : DEFAULT_HEIGHT};
}

static tp_status read_camera(tp_controls *controls, const char *name, const tp_camera_desc *desc, tp_camera *camera)
{
    tp_control *control;
    tp_control_state state = state_of(desc);
    TP_TRY(tp_controls_declare(controls, name, &state, desc->panes, &control));
    if (!control->camera && !(control->camera = tp_alloc(sizeof *control->camera)))
        return TP_ERROR_MEMORY;
    struct tp_camera_history *self = control->camera;
    uint64_t now = tp_now() - controls->idle_ns;
    if (self->last.changed && now > self->read_at)
        tp_pace_note(&self->pace, (double)(now - self->read_at) / TP_NS_PER_MS);
    self->read_at = now;

    bool is_moving = self->awaits_rest = tp_is_within(self->moved_at, REST_MS);
    double divisor = tp_pace_choose(&self->pace, is_moving && !(desc->flags & TP_CAMERA_FULL_SIZE));
    *camera = camera_of(&control->state, self->pane.width ? self->pane : first_size(desc), divisor);
    camera->moving = is_moving;
    self->last.changed = false;
    camera->changed = memcmp((char *)camera, (char *)&self->last, sizeof *camera) != 0;
    self->last = *camera;
    control->has_news = false;
    return TP_OK;
}

static tp_status read_desc(tp_camera_desc *desc, const tp_camera_desc *theirs)
{
    TP_TRY(tp_desc_read(desc, sizeof *desc, theirs, "tp_camera_desc"));
    if (desc->flags & ~(uint32_t)TP_CAMERA_FULL_SIZE)
        return tp_fail(TP_ERROR_INVALID, "the camera's flags are %#x, which has unknown bits", desc->flags);
    if (desc->width > TP_MAX_CAMERA_SIDE || desc->height > TP_MAX_CAMERA_SIDE)
        return tp_fail(TP_ERROR_LIMIT, "the camera would be %ux%u; the limit is %d a side", desc->width, desc->height,
                       TP_MAX_CAMERA_SIDE);
    return TP_OK;
}

tp_status tp_controls_camera(tp_controls *controls, const char *name, const tp_camera_desc *user_desc,
                             tp_camera *camera)
{
    TP_ENTER();
    TP_REQUIRE(camera);
    tp_camera_desc desc;
    tp_camera ours;
    tp_status status = read_desc(&desc, user_desc);
    if (status == TP_OK && (status = tp_controls_enter(controls, name)) == TP_OK)
        status = tp_controls_leave(controls, read_camera(controls, name, &desc, &ours));
    if (status != TP_OK) {
        tp_control_state state = state_of(&(tp_camera_desc){0});
        ours = camera_of(&state, first_size(&(tp_camera_desc){0}), 1);
    }
    TP_TRY(tp_desc_write(camera, &ours, sizeof ours, "tp_camera"));
    return status;
}

static tp_status look_at(tp_controls *controls, const char *name, const tp_pose *pose)
{
    tp_control *control = tp_controls_find(controls, TP_CONTROL_CAMERA, name);
    if (!control)
        return tp_fail(TP_ERROR_STATE, "there is no camera \"%.64s\"; declare it before you move it", name);
    if (!tp_pose_is_valid(pose))
        return tp_fail(TP_ERROR_INVALID, "a camera's position and its target must be finite, and must differ");
    control->state.pose = *pose;
    control->is_touched = control->has_news = true;
    tp_controls_publish(controls, control);
    pthread_cond_broadcast(&controls->news);
    return TP_OK;
}

tp_status tp_controls_look_at(tp_controls *controls, const char *name, const double position[3], const double target[3])
{
    TP_ENTER();
    TP_REQUIRE(position);
    TP_REQUIRE(target);
    const tp_pose pose = {{position[0], position[1], position[2]}, {target[0], target[1], target[2]}};
    TP_TRY(tp_controls_enter(controls, name));
    return tp_controls_leave(controls, look_at(controls, name, &pose));
}
