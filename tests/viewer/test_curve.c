/* Curves: scalars that arrive late, thinning, and what is worked out for drawing them. */
#include "rig.h"

#include "picture/channel/curve.h"
#include "viewer/compose/columns.h"
#include "viewer/compose/ticks.h"

#include "texel.h"

#include <stdlib.h>

enum { POINTS = 50 };

/* On the CPU a scalar's store is noted, and carried out when the test says so. */
static struct {
    uint64_t *to, bits;
} stores[POINTS];
static int store_count;

static tp_status note_store(tp_backend *backend, uint64_t *to, const void *element, tp_dtype dtype, tp_stream on)
{
    side->stream_finish(on);
    stores[store_count].to = to;
    stores[store_count++].bits = tp_scalar_bits(dtype, element, (uint32_t)tp_dtype_size(dtype));
    return TP_OK;
}

static int staging_allocations;

static tp_status allocate_staging(tp_backend *backend, uint64_t bytes, void **data)
{
    staging_allocations++;
    return (*data = malloc(bytes)) ? TP_OK : TP_ERROR_MEMORY;
}

static bool has_address(tp_backend *backend, uint64_t address)
{
    return true;
}

static void add(_Atomic(tp_curve *) *curve, tp_context *on, tp_tensor tensor, double step)
{
    tp_upload upload;
    OK(tp_upload_init_line(&upload, &tensor, &step));
    OK(tp_curve_add(curve, on, &upload, stream));
}

/* Every third is a CPU number, which must not overtake the others. The one element is overwritten at once. */
static void points_wait_for_their_stream_and_keep_their_order(void **state)
{
    bool fake = !tp_context_is_cuda(context);
    if (fake) {
        context->backend->store_scalar = note_store;
        context->backend->allocate_staging = allocate_staging;
        context->backend->has_address = has_address;
    }
    _Atomic(tp_curve *) curve = NULL;
    uint32_t *word = side->alloc(sizeof *word);
    for (uint32_t i = 0; i < POINTS; i++) {
        uint32_t value = 1000 + 7 * i;
        if (i == 1 && !fake) /* after the first, which allocates */
            side->delay(stream, 300000);
        side->fill(stream, word, 1, value);
        add(&curve, i % 3 == 2 ? NULL : context,
            i % 3 == 2 ? tp_tensor_cpu(&value, TP_U32, 0, NULL) : rig_tensor(word, TP_U32, 1, 1), i / 2.0);
    }
    while (store_count > 1) {
        store_count--;
        *stores[store_count].to = stores[store_count].bits;
    }
    assert_int_equal(tp_curve_measure(curve).added, POINTS);
    assert_in_range(tp_curve_measure(curve).arrived, 0, !fake);
    if (fake)
        *stores[0].to = stores[0].bits;
    OK(tp_curve_wait(curve));
    tp_sample samples[POINTS];
    assert_int_equal(tp_curve_read(curve, 0, UINT64_MAX, samples, POINTS), POINTS);
    for (int i = 0; i < POINTS; i++)
        assert_true(samples[i].step == i / 2.0 && samples[i].value == 1000 + 7 * i && samples[i].number == i);
    tp_curve_destroy(curve);

    /* The next curve has the same mapped memory. */
    curve = NULL;
    add(&curve, context, rig_tensor(word, TP_U32, 1, 1), 0);
    if (fake)
        *stores[1].to = stores[1].bits;
    OK(tp_curve_wait(curve));
    assert_int_equal(tp_curve_read(curve, 0, UINT64_MAX, samples, POINTS), 1);
    assert_true(samples[0].value == 1000 + 7 * (POINTS - 1) && staging_allocations == fake);
    tp_curve_destroy(curve);
    side->release(word);
}

static void a_nan_of_all_ones_is_not_taken_for_a_pending_point(void **state)
{
    const uint64_t ones = UINT64_MAX;
    uint64_t bits = tp_scalar_bits(TP_F64, &ones, sizeof ones);
    assert_true(bits != TP_PENDING_BITS && isnan(tp_decode(TP_F64, bits)));
}

static double value_at(uint64_t number)
{
    return number == 777 ? 50 : number == 300001 ? -60 : number == 900002 ? NAN : (double)(number * 7919 % 1000) / 1000;
}

static void thinning_keeps_extremes_and_spreads_evenly(void **state)
{
    enum { TOTAL = 4 * TP_MAX_CURVE_POINTS, PARTS = 8 };
    tp_series series = {0};
    OK(tp_series_reserve(&series, TOTAL));
    for (uint64_t i = 0; i < TOTAL; i++) {
        tp_series_add(&series, (tp_sample){(double)i, value_at(i), (double)i});
        if (i == TP_MAX_CURVE_POINTS - 1)
            assert_int_equal(series.count, TP_MAX_CURVE_POINTS);
    }
    assert_in_range(series.count, TP_MAX_CURVE_POINTS / 2, TP_MAX_CURVE_POINTS);
    const uint64_t kept[] = {0, 777, 300001, 900002, TOTAL - TP_MAX_CURVE_POINTS / 2};
    for (size_t i = 0; i < TP_COUNT(kept); i++) {
        tp_sample found = series.samples[tp_series_count_before(&series, kept[i])];
        assert_true(found.step == (double)kept[i] && (found.value == value_at(kept[i]) || kept[i] == 900002));
    }
    for (uint64_t part = 0; part < PARTS; part++)
        assert_in_range(tp_series_count_before(&series, (part + 1) * TOTAL / PARTS) -
                            tp_series_count_before(&series, part * TOTAL / PARTS),
                        8000, TOTAL / PARTS);

    /* The summaries give what the samples would: each column has at least its own points' range. */
    static tp_column columns[501];
    const tp_columns_desc desc = {{-10, TOTAL}, TP_COUNT(columns)};
    tp_columns_reduce(&desc, (tp_plot_points){&series, series.count}, 0, false, columns);
    for (size_t i = 0; i < series.count; i++) {
        tp_sample sample = series.samples[i];
        tp_column column = columns[lround((sample.step + 10) / (TOTAL + 10) * 500)];
        if (isnan(sample.value) ? !column.nan : sample.value < column.low || sample.value > column.high)
            fail_msg("the point at %g is not in its column", sample.step);
    }
    assert_true(columns[250].low >= 0 && columns[250].high < 1 && !columns[250].nan);
    assert_true(tp_columns_pick(&desc, (tp_plot_points){&series, series.count}, (tp_aim){0, 40, NAN})->step == 777);
    tp_series_finish(&series);
}

/* One point in ten is 1, and every seventh is a mask. The copy is what a watcher has that comes late. */
static void a_copy_of_a_thinned_series_has_its_means_and_masks(void **state)
{
    enum { TOTAL = 3 * TP_MAX_CURVE_POINTS, COLUMNS = 11 };
    tp_series series = {.halves = true}, copy = {0};
    OK(tp_series_reserve(&series, TOTAL));
    for (uint64_t i = 0; i < TOTAL; i++)
        tp_series_add(&series, (tp_sample){(double)i, i % 7 ? i % 10 == 0 : -65504, (double)i});
    OK(tp_series_move(&copy, &series));
    tp_column columns[COLUMNS];
    tp_columns_reduce(&(tp_columns_desc){{0, TOTAL}, COLUMNS}, (tp_plot_points){&copy, copy.count}, 0, true, columns);
    for (const tp_column *column = columns; column < columns + COLUMNS; column++) {
        assert_true(column->low == 0 && column->high == 1 && column->below && !column->above);
        assert_true(fabs(column->line[0] - 0.1) < 1e-4 && fabs(column->line[1] - 0.1) < 1e-4);
    }
    tp_series_finish(&copy);
}

static void ticks_are_round(void **state)
{
    static const struct {
        double ends[2];
        int most;
        bool log;
        const char *labels;
    } cases[] = {
        {{0, 499}, 7, false, "0 100 200 300 400 "},
        {{-0.013, 0.047}, 5, false, "0 0.02 0.04 "},
        {{0, 1e6}, 3, false, "0 500000 1000000 "},
        {{1e9 + 0.25, 1e9 + 3}, 4, false, "1000000001 1000000002 1000000003 "},
        {{1.1e-7, 1.52e-7}, 4, false, "1.2e-07 1.4e-07 "},
        {{-1.7e308, 1.7e308}, 5, false, "-1e+308 0 1e+308 "},
        {{0.03, 1.2}, 9, true, "0.05 0.1 0.2 0.5 1 "},
        {{1e-9, 2e3}, 5, true, "1e-08 0.0001 1 "},
        {{2.1, 2.9}, 4, true, "2.2 2.4 2.6 2.8 "},
    };
    for (size_t i = 0; i < TP_COUNT(cases); i++) {
        tp_ticks ticks;
        char labels[256] = "", *end = labels;
        tp_ticks_choose(&ticks, cases[i].ends, cases[i].most, cases[i].log);
        for (int k = 0; k < ticks.count; k++)
            end = stpcpy(stpcpy(end, ticks.labels[k]), " ");
        assert_string_equal(labels, cases[i].labels);
    }
}

int test_curve(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(points_wait_for_their_stream_and_keep_their_order),
        cmocka_unit_test(a_nan_of_all_ones_is_not_taken_for_a_pending_point),
        cmocka_unit_test(thinning_keeps_extremes_and_spreads_evenly),
        cmocka_unit_test(a_copy_of_a_thinned_series_has_its_means_and_masks),
        cmocka_unit_test(ticks_are_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
