/* The slot state machines, with no device. Every interleaving of a few frames is visited. */
#include "rig.h"

/* EVERY ---------------------------------------------------------------------------------------------------------- */

typedef struct fifo_model {
    tp_fifo fifo;
    int holder[TP_MAX_DEPTH];       /* 0: nobody, 1: the writer, 2: the reader */
    uint64_t content[TP_MAX_DEPTH]; /* which write is unread there, or 0 */
    uint64_t writes;
} fifo_model;

static uint64_t oldest_unread(const fifo_model *model)
{
    uint64_t oldest = 0;
    for (uint32_t i = 0; i < model->fifo.depth; i++)
        if (!model->holder[i] && model->content[i] && (!oldest || model->content[i] < oldest))
            oldest = model->content[i];
    return oldest;
}

static void check_next(const fifo_model *model, bool reading, int slot)
{
    if (reading)
        assert_int_equal(slot == TP_NO_SLOT ? 0 : model->fifo.slots[slot].number, oldest_unread(model));
    for (int i = 0; i < (int)model->fifo.depth; i++) {
        bool available = !model->holder[i] && (model->content[i] != 0) == reading;
        assert_true(i == slot ? available : slot != TP_NO_SLOT || !available);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by steps */
static uint64_t explore_fifo(const fifo_model *model, int steps)
{
    uint64_t paths = steps == 0;
    for (int reading = 0; reading < 2 && steps; reading++) {
        fifo_model next = *model;
        int slot = tp_fifo_next(&next.fifo, reading);
        check_next(model, reading, slot);
        if (slot == TP_NO_SLOT)
            continue;
        tp_fifo_begin(&next.fifo, slot);
        next.holder[slot] = 1 + reading;
        paths += explore_fifo(&next, steps - 1);
    }
    for (int move = 0; move < 2 * (int)model->fifo.depth && steps; move++) {
        int slot = move / 2;
        if (!model->holder[slot])
            continue;
        fifo_model next = *model;
        (move % 2 ? tp_fifo_cancel : tp_fifo_end)(&next.fifo, slot);
        if (move % 2 == 0)
            next.content[slot] = next.holder[slot] == 1 ? ++next.writes : 0;
        next.holder[slot] = 0;
        paths += explore_fifo(&next, steps - 1);
    }
    return paths;
}

static void every_gives_each_frame_once_and_in_order(void **state)
{
    for (uint32_t depth = 1; depth <= 4; depth++)
        assert_true(explore_fifo(&(fifo_model){.fifo.depth = depth}, depth == 1 ? 24 : 11) > 1000);
}

/* LATEST --------------------------------------------------------------------------------------------------------- */

/* Four actors: the writer's thread, its stream, the reader's thread and its queue. A thread's steps are single loads,
 * stores and compare-and-swaps, so a snapshot may be of several moments. */

enum { MOST_DEPTH = 4, MOST_FRAMES = 6, TORN = 255, TABLE_BITS = 23 };

typedef struct thread_model {
    uint8_t step, finished, slot;
    uint8_t seen[MOST_DEPTH];
} thread_model;

typedef struct latest_model {
    uint8_t words[MOST_DEPTH]; /* packed: the number, the writer's bit and the reader's */
    uint8_t content[MOST_DEPTH];
    thread_model writer, reader;
    uint8_t enqueued, targets[MOST_FRAMES + 1];
    uint8_t stream;                  /* each frame takes three steps: the kernel starts, it ends, and the signal */
    uint8_t current, current_number; /* the slot, counted from 1 */
    uint8_t reads[2], read_numbers[2];
} latest_model;

typedef struct search {
    uint32_t depth, frames, in_flight;
    bool overwrite_oldest; /* a plausible rule that shows nothing when the writer runs ahead */
    latest_model *states;
    uint32_t *table, count;
    uint64_t torn, backwards, writer_blocked, nothing_to_show, last_lost;
} search;

static uint64_t unpack(uint8_t word)
{
    return (uint64_t)(word >> 2) << (TP_MAX_READERS + 1) | (word & 2 ? TP_LATEST_WRITING : 0) | (word & 1);
}

static uint8_t pack(uint64_t word)
{
    return (uint8_t)(tp_latest_number(word) << 2 | (word & TP_LATEST_WRITING ? 2 : 0) | (word & 1));
}

static void visit(search *s, const latest_model *model)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < sizeof *model; i++)
        hash = (hash ^ ((const uint8_t *)model)[i]) * 16777619u + (hash >> 15);
    for (hash %= 1u << TABLE_BITS; s->table[hash]; hash = (hash + 1) % (1u << TABLE_BITS))
        if (memcmp(&s->states[s->table[hash] - 1], model, sizeof *model) == 0)
            return;
    assert_true(s->count < 3u << (TABLE_BITS - 2));
    s->states[s->count++] = *model;
    s->table[hash] = s->count;
}

static void unpack_all(const uint8_t *packed, uint64_t *words)
{
    for (int i = 0; i < MOST_DEPTH; i++)
        words[i] = unpack(packed[i]);
}

/* Reads the timeline, then a word at each step. Returns true once the snapshot is whole. */
static bool look(const search *s, latest_model *m, thread_model *thread)
{
    if (thread->step > s->depth)
        return true;
    if (thread->step == 0)
        thread->finished = m->stream / 3;
    else
        thread->seen[thread->step - 1] = m->words[thread->step - 1];
    thread->step++;
    return false;
}

static int pick_oldest(const search *s, const uint64_t *seen)
{
    int oldest = TP_NO_SLOT;
    for (int i = 0; i < (int)s->depth; i++)
        if (!(seen[i] & 1) && (oldest == TP_NO_SLOT || seen[i] < seen[oldest]))
            oldest = i;
    return oldest;
}

static void step_writer(search *s, latest_model m)
{
    thread_model *writer = &m.writer;
    uint64_t seen[MOST_DEPTH];
    if (writer->slot) { /* the kernel and the signal are enqueued; then the frame is published, or was cancelled */
        int slot = writer->slot - 1;
        tp_latest_word word;
        if (writer->step == 0) {
            latest_model cancelled = m;
            tp_latest_publish(&word, tp_latest_number(unpack(m.words[slot])));
            cancelled.words[slot] = pack(word);
            cancelled.writer = (thread_model){0};
            visit(s, &cancelled);
            m.targets[++m.enqueued] = (uint8_t)slot;
            writer->step = 1;
        } else {
            tp_latest_publish(&word, m.enqueued);
            m.words[slot] = pack(word);
            *writer = (thread_model){0};
        }
    } else if (m.enqueued < s->frames && look(s, &m, writer)) {
        unpack_all(writer->seen, seen);
        int slot = s->overwrite_oldest ? pick_oldest(s, seen) : tp_latest_pick_write(seen, s->depth, writer->finished);
        *writer = (thread_model){0};
        tp_latest_word word = slot == TP_NO_SLOT ? 0 : unpack(m.words[slot]);
        if (slot != TP_NO_SLOT && tp_latest_claim_write(&word, seen[slot])) {
            m.words[slot] = pack(word);
            writer->slot = (uint8_t)(slot + 1);
        }
    }
    visit(s, &m);
}

static void step_stream(search *s, latest_model m)
{
    int frame = m.stream / 3 + 1;
    if (frame > m.enqueued)
        return;
    if (m.stream % 3 < 2)
        m.content[m.targets[frame]] = m.stream % 3 ? (uint8_t)frame : TORN;
    else
        m.targets[frame] = 0; /* so that states differ only in what matters */
    m.stream++;
    visit(s, &m);
}

static void step_reader(search *s, latest_model m)
{
    uint64_t seen[MOST_DEPTH];
    uint32_t submit = m.reads[0] ? 1 : 0;
    if (m.reads[s->in_flight - 1])
        return;
    if (look(s, &m, &m.reader)) {
        unpack_all(m.reader.seen, seen);
        int slot = tp_latest_pick_read(seen, s->depth, m.reader.finished, m.current_number);
        tp_latest_word word = slot == TP_NO_SLOT ? 0 : unpack(m.words[slot]);
        if (slot != TP_NO_SLOT && tp_latest_claim_read(&word, seen[slot], 0)) {
            m.words[slot] = pack(word);
            s->backwards += tp_latest_number(word) <= m.current_number;
            m.current = (uint8_t)(slot + 1);
            m.current_number = (uint8_t)tp_latest_number(word);
        }
        m.reader = (thread_model){0};
        m.reads[submit] = m.current;
        m.read_numbers[submit] = m.current_number;
    }
    visit(s, &m);
}

static void step_queue(search *s, latest_model m)
{
    for (uint32_t slot = 0; slot < s->depth && m.reader.step == 0; slot++) {
        if (!(m.words[slot] & 1) || m.current == slot + 1 || m.reads[0] == slot + 1 || m.reads[1] == slot + 1)
            continue;
        latest_model next = m;
        tp_latest_word word = unpack(m.words[slot]);
        tp_latest_release_read(&word, 0);
        next.words[slot] = pack(word);
        visit(s, &next);
    }
    m.reads[0] = m.reads[1];
    m.read_numbers[0] = m.read_numbers[1];
    m.reads[1] = m.read_numbers[1] = 0;
    visit(s, &m);
}

static void judge(search *s, const latest_model *m)
{
    uint64_t words[MOST_DEPTH];
    uint32_t held = 0, finished = m->stream / 3;
    unpack_all(m->words, words);
    for (uint32_t i = 0; i < s->depth; i++)
        held += words[i] & 1;
    for (int i = 0; i < 2; i++)
        s->torn += m->reads[i] && m->content[m->reads[i] - 1] != m->read_numbers[i];
    if (m->writer.slot)
        return;
    s->writer_blocked += tp_latest_pick_write(words, s->depth, finished) == TP_NO_SLOT;
    int next = tp_latest_pick_read(words, s->depth, finished, m->current_number);
    s->nothing_to_show += finished && !m->current && next == TP_NO_SLOT;
    if (finished == s->frames && held <= 1)
        s->last_lost += (next == TP_NO_SLOT ? m->current_number : tp_latest_number(words[next])) != s->frames;
}

static search explore_latest(search s)
{
    s.states = malloc(sizeof *s.states << TABLE_BITS);
    s.table = calloc(1u << TABLE_BITS, sizeof *s.table);
    if (!s.states || !s.table)
        abort();
    visit(&s, &(latest_model){0});
    for (uint32_t i = 0; i < s.count; i++) {
        judge(&s, &s.states[i]);
        step_writer(&s, s.states[i]);
        step_stream(&s, s.states[i]);
        step_reader(&s, s.states[i]);
        step_queue(&s, s.states[i]);
    }
    print_message("depth %u, %u frames, %u in flight: %u states\n", s.depth, s.frames, s.in_flight, s.count);
    free(s.states);
    free(s.table);
    return s;
}

static void latest_never_tears_blocks_or_loses_the_last_frame(void **state)
{
    /* The last has less depth than its reader needs, which must cost only frames. */
    const search cases[] = {{3, 6, 1}, {4, 5, 1}, {4, 5, 2}, {3, 5, 2}};
    for (size_t i = 0; i < TP_COUNT(cases); i++) {
        search s = explore_latest(cases[i]);
        assert_true(s.count > 10000);
        assert_int_equal(s.torn, 0);
        assert_int_equal(s.backwards, 0);
        assert_int_equal(s.writer_blocked, 0);
        assert_int_equal(s.nothing_to_show, 0);
        assert_int_equal(s.last_lost, 0);
    }
}

static void the_search_catches_a_writer_that_overwrites_the_oldest(void **state)
{
    assert_true(explore_latest((search){3, 5, 1, .overwrite_oldest = true}).nothing_to_show > 0);
}

int test_slots(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gives_each_frame_once_and_in_order),
        cmocka_unit_test(latest_never_tears_blocks_or_loses_the_last_frame),
        cmocka_unit_test(the_search_catches_a_writer_that_overwrites_the_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
