/* Which device draws a window, on machines that are only tables. */
#include "rig.h"

#include "output/display.h"

enum { NONE = -1, NVIDIA = TP_VENDOR_NVIDIA, INTEL = 0x8086, MESA = 0x10005 };

static void each_machine_draws_on_the_right_device(void **state)
{
    const struct {
        const char *name;
        struct {
            uint32_t vendor, rank;
            bool presents;
        } devices[3];
        int tensors_on, chosen, chosen_for_forced_relay;
    } machines[] = {
        {"desktop", {{NVIDIA, 4, true}, {MESA, 1, true}}, 0, 0, 1},
        {"desktop, CPU tensor", {{MESA, 1, true}, {NVIDIA, 4, true}}, NONE, 1, 0},
        {"desktop with one driver", {{NVIDIA, 4, true}}, 0, 0, 0},
        {"hybrid laptop", {{NVIDIA, 4, false}, {MESA, 1, true}, {INTEL, 3, true}}, 0, 2, 2},
        {"server under VNC", {{NVIDIA, 4, false}, {MESA, 1, true}}, 0, 1, 1},
        {"several GPUs", {{NVIDIA, 4, true}, {NVIDIA, 4, true}, {MESA, 1, true}}, 1, 1, 2},
        {"no GPU", {{MESA, 1, true}}, NONE, 0, 0},
        {"container with no lavapipe", {{NVIDIA, 4, false}}, 0, NONE, NONE},
    };
    static tp_physicals physicals;
    for (size_t m = 0; m < 2 * TP_COUNT(machines); m++) {
        tp_display display = {.physicals = &physicals, .avoid_nvidia = m % 2};
        for (physicals.count = 0; physicals.count < 3 && machines[m / 2].devices[physicals.count].vendor;) {
            uint32_t i = physicals.count++;
            physicals.devices[i] =
                (tp_physical){.vendor = machines[m / 2].devices[i].vendor, .rank = machines[m / 2].devices[i].rank};
            display.presents[i].cannot = machines[m / 2].devices[i].presents ? NULL : "it has no screen";
        }
        const tp_physical *chosen;
        int own = machines[m / 2].tensors_on;
        tp_status status = tp_display_choose(&display, own == NONE ? NULL : &physicals.devices[own], &chosen);
        int index = status == TP_OK ? (int)(chosen - physicals.devices) : NONE;
        if (index != (display.avoid_nvidia ? machines[m / 2].chosen_for_forced_relay : machines[m / 2].chosen))
            fail_msg("%s%s: device %d was chosen", machines[m / 2].name, display.avoid_nvidia ? ", relay" : "", index);
    }
}

int test_display(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_machine_draws_on_the_right_device)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
