/* Which device paints and which presents, on machines that are only tables. */
#include "rig.h"

#include "viewer/output/display.h"
#include "viewer/survey/route.h"

enum { NONE = TP_NO_DEVICE, SECOND = TP_SECOND_DEVICE };

#define NVIDIA VK_DRIVER_ID_NVIDIA_PROPRIETARY
#define INTEL VK_DRIVER_ID_INTEL_OPEN_SOURCE_MESA
#define MESA VK_DRIVER_ID_MESA_LLVMPIPE

typedef struct device {
    VkDriverId driver;
    int rank;
    bool presents;
} device;

static const device DESKTOP[3] = {{NVIDIA, 4, true}, {MESA, 1, true}};
static const device ONE_DRIVER[3] = {{NVIDIA, 4, true}};
static const device LAPTOP_NO_PRIME[3] = {{NVIDIA, 4, false}, {MESA, 1, true}, {INTEL, 3, true}};
static const device LAPTOP[3] = {{NVIDIA, 3, true}, {MESA, 1, true}, {INTEL, 4, true}};
static const device NO_GLX[3] = {{NVIDIA, 4, false}, {MESA, 1, true}};
static const device CONTAINER[3] = {{NVIDIA, 4, false}};
static const device TWO_GPUS[3] = {{NVIDIA, 4, true}, {NVIDIA, 4, true}, {MESA, 1, true}};
static const device TWO_GPU_SERVER[3] = {{NVIDIA, 4, false}, {NVIDIA, 4, false}, {MESA, 1, true}};
static const device NO_GPU[3] = {{MESA, 1, true}};

enum { OFFSCREEN = 1, PAINT_SCREEN = 2, FORCE_RELAY = 4, FORCE_DIRECT = 8, GPU_0_IS_FULL = 16, AFTER_GPU_0 = 32 };

static tp_status choose(const device devices[3], int settings, int tensor_device, tp_route_choice *decision)
{
    static tp_physicals physicals;
    tp_machine machine = {
        .physicals = &physicals,
        .cannot_paint = {settings & GPU_0_IS_FULL ? "it is full" : NULL},
        .offscreen = settings & OFFSCREEN,
        .paint_on_screen = settings & PAINT_SCREEN,
        .forced = settings & FORCE_RELAY    ? TP_ROUTE_RELAY
                  : settings & FORCE_DIRECT ? TP_ROUTE_DIRECT
                                            : TP_ROUTE_AUTO,
        .presenter = NONE,
        .painter = NONE,
    };
    for (physicals.count = 0; physicals.count < 3 && devices[physicals.count].driver; physicals.count++) {
        device each = devices[physicals.count];
        physicals.devices[physicals.count] = (tp_physical){.driver_id = each.driver, .rank = each.rank};
        machine.cannot_present[physicals.count] = each.presents || machine.offscreen ? NULL : "it has no screen";
    }
    if (settings & AFTER_GPU_0) {
        OK(tp_route_choose(&machine, 0, decision));
        machine.presenter = machine.offscreen ? NONE : decision->presenter;
        machine.painter = decision->pins_painter ? decision->painter : NONE;
    }
    return tp_route_choose(&machine, tensor_device, decision);
}

static void each_machine_paints_and_presents_on_the_right_devices(void **state)
{
    const struct {
        const device *machine;
        int settings, tensor_device;
        tp_route route;
        int holder, painter, presenter;
        const char *words;
    } cases[] = {
        {DESKTOP, 0, 0, TP_ROUTE_DIRECT, 0, 0, 0, "can present"},
        {DESKTOP, 0, TP_CPU, TP_ROUTE_HOST, 0, 0, 0, "on the CPU"},
        {DESKTOP, PAINT_SCREEN, 0, TP_ROUTE_DIRECT, 0, 0, 0, "can present"},
        {DESKTOP, FORCE_RELAY, 0, TP_ROUTE_RELAY, 0, 0, 1, "forced"},
        {DESKTOP, FORCE_RELAY | PAINT_SCREEN, 0, TP_ROUTE_RELAY, 0, 1, 1, "forced"},
        {DESKTOP, FORCE_RELAY, TP_CPU, TP_ROUTE_RELAY, 1 + SECOND, 1 + SECOND, 1, "forced"},
        {ONE_DRIVER, FORCE_RELAY, 0, TP_ROUTE_RELAY, SECOND, SECOND, 0, "forced"},
        {LAPTOP, 0, TP_CPU, TP_ROUTE_HOST, 2, 2, 2, "on the CPU"},
        {LAPTOP, OFFSCREEN, TP_CPU, TP_ROUTE_HOST, 2, 2, 2, "on the CPU"},
        {LAPTOP, 0, 0, TP_ROUTE_DIRECT, 0, 0, 0, "can present"},
        {LAPTOP_NO_PRIME, 0, 0, TP_ROUTE_RELAY, 0, 0, 2, "no screen"},
        {LAPTOP_NO_PRIME, PAINT_SCREEN, 0, TP_ROUTE_RELAY, 0, 2, 2, "no screen"},
        {LAPTOP_NO_PRIME, 0, TP_CPU, TP_ROUTE_HOST, 2, 2, 2, "on the CPU"},
        {NO_GLX, 0, 0, TP_ROUTE_RELAY, 0, 0, 1, "paints, and"},
        {NO_GLX, GPU_0_IS_FULL, 0, TP_ROUTE_RELAY, 0, 1, 1, "it is full"},
        {NO_GLX, AFTER_GPU_0, TP_CPU, TP_ROUTE_HOST, 0, 0, 1, "on the CPU"},
        {NO_GLX, OFFSCREEN, 0, TP_ROUTE_DIRECT, 0, 0, 0, "paints"},
        {NO_GLX, OFFSCREEN | PAINT_SCREEN, 0, TP_ROUTE_RELAY, 0, 1, 1, "TENSORPANE_PAINT"},
        {NO_GLX, OFFSCREEN | GPU_0_IS_FULL, 0, TP_ROUTE_RELAY, 0, 1, 1, "it is full"},
        {CONTAINER, OFFSCREEN, 0, TP_ROUTE_DIRECT, 0, 0, 0, "paints"},
        {CONTAINER, OFFSCREEN, TP_CPU, TP_ROUTE_HOST, 0, 0, 0, "on the CPU"},
        {TWO_GPUS, 0, 1, TP_ROUTE_DIRECT, 1, 1, 1, "can present"},
        {TWO_GPUS, AFTER_GPU_0, 1, TP_ROUTE_RELAY, 1, 0, 0, "another device"},
        {TWO_GPUS, FORCE_RELAY, 1, TP_ROUTE_RELAY, 1, 1, 2, "forced"},
        {TWO_GPU_SERVER, 0, 1, TP_ROUTE_RELAY, 1, 1, 2, "no screen"},
        {TWO_GPU_SERVER, AFTER_GPU_0, 1, TP_ROUTE_RELAY, 1, 0, 2, "no screen"},
        {TWO_GPU_SERVER, OFFSCREEN | AFTER_GPU_0, 1, TP_ROUTE_RELAY, 1, 0, 1, "another device"},
        {NO_GPU, 0, TP_CUDA_ONLY, TP_ROUTE_RELAY, 0, 0, 0, "no Vulkan driver"},
        {LAPTOP_NO_PRIME, OFFSCREEN, TP_CUDA_ONLY, TP_ROUTE_RELAY, 0, 0, 0, "no Vulkan driver"},
        {NO_GPU, 0, TP_CPU, TP_ROUTE_HOST, 0, 0, 0, "on the CPU"},
        {NO_GPU, FORCE_RELAY | PAINT_SCREEN, TP_CPU, TP_ROUTE_RELAY, SECOND, 0, 0, "forced"},
    };
    for (size_t i = 0; i < TP_COUNT(cases); i++) {
        tp_route_choice got;
        OK(choose(cases[i].machine, cases[i].settings, cases[i].tensor_device, &got));
        if (got.route != cases[i].route || got.holder != cases[i].holder || got.painter != cases[i].painter ||
            got.presenter != cases[i].presenter || !strstr(got.reason, cases[i].words))
            fail_msg("case %zu: %s, held by %d, painted by %d, presented by %d: %s", i, tp_route_name(got.route),
                     got.holder, got.painter, got.presenter, got.reason);
    }
}

static void a_route_that_cannot_work_names_the_cause(void **state)
{
    tp_route_choice got;
    FAILS(TP_ERROR_UNSUPPORTED, "it has no screen); install mesa", choose(CONTAINER, 0, 0, &got));
    FAILS(TP_ERROR_UNSUPPORTED, "cannot present: it has no screen", choose(NO_GLX, FORCE_DIRECT, 0, &got));
    FAILS(TP_ERROR_UNSUPPORTED, "the tensor is on the CPU", choose(DESKTOP, FORCE_DIRECT, TP_CPU, &got));
    FAILS(TP_ERROR_UNSUPPORTED, "no Vulkan driver", choose(NO_GPU, FORCE_DIRECT, TP_CUDA_ONLY, &got));
    FAILS(TP_ERROR_UNSUPPORTED, "another device", choose(TWO_GPUS, FORCE_DIRECT | AFTER_GPU_0, 1, &got));
    FAILS(TP_ERROR_UNSUPPORTED, "can paint here", choose(CONTAINER, OFFSCREEN | GPU_0_IS_FULL, 0, &got));
}

static void an_old_nvidia_driver_is_kept_from_a_hybrid_laptops_compositor(void **state)
{
    static tp_physicals all = {3, {{.driver_id = NVIDIA}, {.driver_id = MESA, .software = true}, {.driver_id = INTEL}}};
    all.devices[0].driver_version = 535u << 22 | 230u << 14;
    assert_true(tp_display_breaks_wayland(&all, &all.devices[0]));
    assert_false(tp_display_breaks_wayland(&all, &all.devices[2]));
    all.devices[0].driver_version = 545u << 22;
    assert_false(tp_display_breaks_wayland(&all, &all.devices[0]));
    all.devices[0].driver_version = 535u << 22;
    all.count = 2; /* a desktop, whose compositor is on that GPU */
    assert_false(tp_display_breaks_wayland(&all, &all.devices[0]));
}

int test_route(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_machine_paints_and_presents_on_the_right_devices),
                                       cmocka_unit_test(a_route_that_cannot_work_names_the_cause),
                                       cmocka_unit_test(an_old_nvidia_driver_is_kept_from_a_hybrid_laptops_compositor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
