/* The scene's layout and input, with no device and no window. */
#include "rig.h"

#include "feed/controls/pace.h"
#include "viewer/scene/input.h"

#include <math.h>
#include <string.h>

static tp_pane_table table;
static tp_pane_state pane_states[TP_MAX_PANES];
static tp_view_state view;
static tp_input input;
static const tp_scene *const scene = &input.scene;

static void add_pane(int ndim, const int64_t *shape, tp_picture picture)
{
    static float anything;
    tp_tensor tensor = tp_tensor_cpu(&anything, TP_F32, ndim, shape);
    tp_pane_content *content = &table.panes[table.count++].content;
    picture.struct_size = sizeof picture;
    OK(tp_tiling_init(&content->tiling, &tensor, &picture));
    content->has_frame = true;
    tp_pane_table_arrange(&table);
    tp_input_lay_out(&input);
}

static void reset(uint32_t width, uint32_t height, uint32_t flags)
{
    static tp_controls none = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    memset(&table, 0, sizeof table);
    table.controls = &none;
    memset(pane_states, 0, sizeof pane_states);
    view = (tp_view_state){.window = {{width, height}, 1}, .flags = flags, .panes = pane_states};
    input = (tp_input){&table, &view};
}

static tp_hit hit_at(double x, double y)
{
    return tp_scene_hit(scene, (double[]){x, y});
}

static void press(int key, uint32_t repeat)
{
    tp_input_press(&input, &(tp_event){.type = TP_EVENT_KEY_DOWN, .key = key, .repeat = repeat});
    tp_input_lay_out(&input);
}

static bool overlap(tp_box a, tp_box b)
{
    return a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
}

static void panes_stay_in_the_window_and_apart(void **state)
{
    const tp_size windows[] = {{1281, 719}, {203, 997}, {37, 29}};
    for (size_t w = 0; w < TP_COUNT(windows); w++) {
        reset(windows[w].width, windows[w].height, 0);
        while (table.count < TP_PLACES_ON_A_PAGE) {
            add_pane(2, (int64_t[]){7 + table.count * 13 % 90, 5 + table.count * 31 % 70}, (tp_picture){0});
            for (uint32_t i = 0; i < table.count; i++) {
                tp_box box = scene->panes[i].picture;
                assert_true(box.x >= 0 && box.x + box.width <= (int)windows[w].width);
                assert_true(box.y >= 0 && box.y + box.height <= scene->status.y);
                for (uint32_t k = 0; k < i; k++)
                    assert_false(overlap(box, scene->panes[k].picture));
            }
        }
    }
}

static void a_point_names_its_pane_row_and_column(void **state)
{
    reset(140, 50, TP_VIEWER_BARE); /* two panes side by side, at ten pixels an element */
    add_pane(2, (int64_t[]){5, 7}, (tp_picture){0});
    add_pane(2, (int64_t[]){5, 7}, (tp_picture){.flags = TP_PICTURE_ORIGIN_LOWER});
    tp_hit left = hit_at(69, 12), right = hit_at(70, 12);
    assert_true(left.pane->id == 0 && left.at.tile == 0 && floor(left.at.x) == 6 && floor(left.at.y) == 1);
    assert_true(right.pane->id == 1 && right.at.tile == 0 && floor(right.at.x) == 0 && floor(right.at.y) == 3);
    assert_null(hit_at(140, 12).pane);
}

static void zooming_keeps_the_element_under_the_cursor(void **state)
{
    reset(140, 50, TP_VIEWER_BARE);
    add_pane(2, (int64_t[]){25, 35}, (tp_picture){0});
    add_pane(2, (int64_t[]){50, 70}, (tp_picture){0});
    tp_input_add(&input, &(tp_event){.type = TP_EVENT_SCROLL, .scroll = 6, .window_x = 22, .window_y = 34});
    tp_input_lay_out(&input);
    assert_true(scene->panes[0].view.zoom[0] == 8 && scene->panes[1].view.zoom[0] == 4);
    assert_true(floor(hit_at(22, 34).at.x) == 11 && floor(hit_at(22, 34).at.y) == 17);

    press('F', 0);
    assert_true(scene->panes[0].view.zoom[0] == 2);
    view.flags |= TP_VIEWER_NO_NAVIGATION;
    press('Q', 0);
    assert_false(view.closed);
    view.flags &= ~TP_VIEWER_NO_NAVIGATION;
    press('Q', 0);
    assert_true(view.closed);
    tp_input_finish(&input);
}

static void a_held_key_goes_on_zooming_but_toggles_once(void **state)
{
    reset(70, 50, TP_VIEWER_BARE);
    add_pane(2, (int64_t[]){50, 70}, (tp_picture){0});
    for (uint32_t repeat = 0; repeat < 2; repeat++) {
        view.wants_screenshot = false;
        for (const char *key = "+EM S"; *key; key++)
            press(*key, repeat);
        assert_int_equal(view.wants_screenshot, !repeat);
    }
    assert_true(scene->panes[0].view.zoom[0] == 4 && view.look.exposure == 1);
    assert_true(view.look.colormap_steps == 1 && view.paused);
}

static void plots_share_the_place_of_the_first_with_their_stem(void **state)
{
    const tp_pane_label labels[] = {
        {"loss/val", .kind = TP_FRAME_CURVE, .order = 3}, {"loss/map", .order = 2},
        {"loss", .kind = TP_FRAME_CURVE, .order = 1},     {"loss/old", .kind = TP_FRAME_CURVE, .hidden = true},
        {"loss/row", .kind = TP_FRAME_LINE, .order = 4},  {"loss/mask", .order = 2},
    };
    reset(640, 480, 0);
    for (size_t i = 0; i < TP_COUNT(labels); i++)
        table.panes[table.count++].label = labels[i];
    tp_pane_table_arrange(&table);
    assert_int_equal(table.place_count, 4);
    assert_memory_equal(table.order, ((uint16_t[]){2, 0, 1, 5, 4}), 5 * sizeof *table.order);
    assert_memory_equal(table.places, ((uint16_t[]){0, 2, 3, 4, 5}), 5 * sizeof *table.places);
}

/* The divisor after a few steps of a moving camera, for a job whose step has that cost. */
static double settle_pace(tp_pace *pace, double fixed_ms, double for_pixels_ms)
{
    double divisor = 1;
    for (int step = 0; step < 12; step++) {
        double next = tp_pace_choose(pace, step >= 2);
        assert_true(next >= divisor);
        divisor = next;
        tp_pace_note(pace, fixed_ms + for_pixels_ms / (divisor * divisor));
    }
    return divisor;
}

static void a_camera_shrinks_only_as_far_as_helps(void **state)
{
    const double cases[][3] = {{0, 30, 1}, {0, 60, 1.5}, {0, 120, 2}, {20, 100, 3}, {0, 5000, 4}, {200, 10, 1}};
    for (size_t i = 0; i < TP_COUNT(cases); i++) {
        tp_pace pace = {0};
        settle_pace(&pace, cases[i][0], cases[i][1]); /* the first drag finds out what the pixels cost */
        assert_true(settle_pace(&pace, cases[i][0], cases[i][1]) == cases[i][2]);
    }
    tp_pace pace = {0};
    settle_pace(&pace, 0, 10);
    tp_pace_note(&pace, 9000);
    assert_true(tp_pace_choose(&pace, true) == 1);
}

int test_scene(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(panes_stay_in_the_window_and_apart),
        cmocka_unit_test(a_point_names_its_pane_row_and_column),
        cmocka_unit_test(zooming_keeps_the_element_under_the_cursor),
        cmocka_unit_test(a_held_key_goes_on_zooming_but_toggles_once),
        cmocka_unit_test(plots_share_the_place_of_the_first_with_their_stem),
        cmocka_unit_test(a_camera_shrinks_only_as_far_as_helps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
