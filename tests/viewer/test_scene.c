/* The scene's layout and input, with no device and no window. */
#include "rig.h"

#include "viewer/scene/input.h"

#include <math.h>
#include <string.h>

static tp_scene scene;

static void add_pane(int ndim, const int64_t *shape, tp_picture picture)
{
    static float anything;
    tp_tensor tensor = tp_tensor_cpu(&anything, TP_F32, ndim, shape);
    tp_pane *pane = &scene.panes[scene.pane_count++];
    picture.struct_size = sizeof picture;
    OK(tp_tiling_init(&pane->tiling, &tensor, &picture));
    pane->has_frame = true;
    tp_scene_lay_out(&scene);
}

static void reset(uint32_t width, uint32_t height, uint32_t flags)
{
    memset(&scene, 0, sizeof scene);
    scene.window = (tp_window_state){{width, height}, 1};
    scene.flags = flags;
}

static tp_hit hit_at(double x, double y)
{
    return tp_scene_hit(&scene, (double[]){x, y});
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
        while (scene.pane_count < TP_PANES_ON_A_PAGE) {
            add_pane(2, (int64_t[]){7 + scene.pane_count * 13 % 90, 5 + scene.pane_count * 31 % 70}, (tp_picture){0});
            for (uint32_t i = 0; i < scene.pane_count; i++) {
                tp_box box = scene.layouts[i].picture;
                assert_true(box.x >= 0 && box.x + box.width <= (int)windows[w].width);
                assert_true(box.y >= 0 && box.y + box.height <= tp_scene_status_box(&scene).y);
                for (uint32_t k = 0; k < i; k++)
                    assert_false(overlap(box, scene.layouts[k].picture));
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
    assert_true(left.pane == 0 && left.tile == 0 && floor(left.x) == 6 && floor(left.y) == 1);
    assert_true(right.pane == 1 && right.tile == 0 && floor(right.x) == 0 && floor(right.y) == 3);
    assert_int_equal(hit_at(140, 12).pane, -1);
}

static void zooming_keeps_the_element_under_the_cursor(void **state)
{
    static tp_input input;
    reset(140, 50, TP_VIEWER_BARE);
    add_pane(2, (int64_t[]){25, 35}, (tp_picture){0});
    add_pane(2, (int64_t[]){50, 70}, (tp_picture){0});
    tp_input_handle(&input, &scene, &(tp_event){.type = TP_EVENT_SCROLL, .scroll = 6, .window_x = 22, .window_y = 34});
    assert_true(scene.layouts[0].view.zoom == 8 && scene.layouts[1].view.zoom == 4);
    assert_true(floor(hit_at(22, 34).x) == 11 && floor(hit_at(22, 34).y) == 17);

    const tp_event quit = {.type = TP_EVENT_KEY_DOWN, .key = 'Q'};
    tp_input_handle(&input, &scene, &(tp_event){.type = TP_EVENT_KEY_DOWN, .key = 'F'});
    assert_int_equal(tp_input_handle(&input, &scene, &quit), TP_REQUEST_CLOSE);
    assert_true(scene.layouts[0].view.zoom == 2);
    scene.flags |= TP_VIEWER_NO_NAVIGATION;
    assert_int_equal(tp_input_handle(&input, &scene, &quit), TP_REQUEST_NOTHING);
    tp_input_finish(&input);
}

static void a_held_key_goes_on_zooming_but_toggles_once(void **state)
{
    reset(70, 50, TP_VIEWER_BARE);
    add_pane(2, (int64_t[]){50, 70}, (tp_picture){0});
    for (uint32_t repeat = 0; repeat < 2; repeat++) {
        for (const char *key = "+EM "; *key; key++)
            tp_input_press(&scene, &(tp_event){.key = *key, .repeat = repeat});
        assert_int_equal(tp_input_press(&scene, &(tp_event){.key = 'S', .repeat = repeat}),
                         repeat ? TP_REQUEST_NOTHING : TP_REQUEST_SCREENSHOT);
    }
    assert_true(scene.layouts[0].view.zoom == 4 && scene.colouring.exposure == 1);
    assert_true(scene.colouring.colormap_steps == 1 && scene.paused);
}

int test_scene(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(panes_stay_in_the_window_and_apart),
        cmocka_unit_test(a_point_names_its_pane_row_and_column),
        cmocka_unit_test(zooming_keeps_the_element_under_the_cursor),
        cmocka_unit_test(a_held_key_goes_on_zooming_but_toggles_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
