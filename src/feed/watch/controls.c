/* Mirroring a job's controls; and with that, tp_control_list and tp_control_set. */
#include "feed/watch/controls.h"

#include "feed/watch/filter.h"
#include "feed/watch/jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool tp_link_send_change(void *link, const tp_change *change)
{
    if (change->flags & TP_CHANGE_INTERIM && !tp_link_flush(link))
        return false;
    tp_link_send(link, &(tp_message){TP_CHANGE, .change = *change});
    return true;
}

tp_status tp_link_mirror_control(tp_link *link, const tp_message *message, tp_controls *controls)
{
    tp_origin origin = {link, link->serial, link->pid, link->rank};
    tp_control theirs = {message->control.state, .texts = (char *)message->data, .text_bytes = message->data_bytes};
    snprintf(origin.host, sizeof origin.host, "%s", link->host.name);
    memcpy(theirs.name, message->name, sizeof theirs.name);
    return tp_controls_mirror(controls, &origin, &theirs, message->control.taken, message->control.refused);
}

/* One thread uses it, so it takes its table's mutex only where a call does that itself. */
typedef struct survey {
    tp_feed_filter filter;
    tp_controls controls;
    uint32_t left_out, link_count;
    tp_link *links[TP_MAX_JOBS]; /* that have controls */
} survey;

static tp_status add_control(void *user, tp_link *link, const tp_message *message)
{
    survey *self = user;
    if (message->kind != TP_CONTROL || !tp_feed_filter_takes_name(&self->filter, message->name))
        return TP_OK;
    uint32_t index = 0;
    while (index < self->link_count && self->links[index] != link)
        index++;
    if (index == self->link_count) {
        link->references++;
        self->links[self->link_count++] = link;
    }
    return tp_link_mirror_control(link, message, &self->controls);
}

static tp_status survey_start(survey *self, const tp_feed_filter *filter, bool keeps_names)
{
    *self = (survey){.controls.send = tp_link_send_change};
    tp_controls_init(&self->controls);
    TP_TRY(tp_feed_filter_read(&self->filter, filter));
    self->filter.names = keeps_names ? self->filter.names : NULL;
    tp_status status = tp_jobs_list(&self->filter, add_control, self, &self->left_out);
    tp_controls_arrange(&self->controls);
    return status;
}

static tp_status survey_finish(survey *self, tp_status status)
{
    tp_controls_finish(&self->controls);
    while (self->link_count)
        tp_link_release(self->links[--self->link_count]);
    return status;
}

tp_status tp_control_list(const tp_feed_filter *filter, void (*visit)(void *user, const tp_control_info *control),
                          void *user)
{
    TP_ENTER();
    TP_REQUIRE(visit);
    survey self;
    tp_status status = survey_start(&self, filter, true);
    if (status != TP_OK && status != TP_ERROR_UNREACHABLE)
        return survey_finish(&self, status);
    char cause[TP_MESSAGE_SIZE], value[TP_MESSAGE_SIZE], takes[TP_MESSAGE_SIZE];
    snprintf(cause, sizeof cause, "%s", tp_last_error());
    tp_host host = tp_this_host();
    tp_controls *controls = &self.controls;
    tp_controls_sort_by_job(controls->all, controls->count);
    tp_paused_call paused = tp_call_pause();
    for (uint32_t i = 0; i < controls->count; i++) {
        const tp_control *each = controls->all[i];
        if (!tp_control_is_widget(each->state.type))
            continue;
        tp_control_print_value(each, value, sizeof value);
        tp_control_print_range(each, takes, sizeof takes);
        visit(user, &(tp_control_info){each->name, tp_control_type_name(each->state.type), value, takes,
                                       *each->origin.host ? each->origin.host : host.name, each->origin.pid,
                                       each->origin.rank});
    }
    tp_call_resume(paused);
    return survey_finish(&self, status == TP_OK ? TP_OK : tp_fail(status, "%s", cause));
}

static tp_status find_widget(const tp_controls *controls, const char *name, tp_control **found)
{
    char names[380] = "", jobs[280] = "";
    uint32_t count = 0;
    for (uint32_t i = 0; i < controls->widget_count; i++) {
        tp_control *each = controls->widgets[i];
        tp_list_append(names, sizeof names, each->name);
        if (strcmp(each->name, name) != 0)
            continue;
        if (count && each->origin.link == (*found)->origin.link)
            return tp_fail(TP_ERROR_INVALID, "the job has both a %s and a %s named \"%s\"; rename one of them",
                           tp_control_type_name((*found)->state.type), tp_control_type_name(each->state.type), name);
        tp_list_append(jobs, sizeof jobs, tp_link_describe(each->origin.link).text);
        *found = each;
        count++;
    }
    if (count > 1)
        return tp_fail(TP_ERROR_INVALID, "several jobs have the control \"%s\"; choose one by its pid: %s", name, jobs);
    if (!count)
        return tp_fail(TP_ERROR_INVALID, "there is no control \"%.64s\"; %s%s", name,
                       *names ? "there are " : "no job that matches has any", names);
    return TP_OK;
}

/* The control may be removed meanwhile, so it goes by its key. */
static tp_status await_answer(tp_controls *controls, uint64_t key, uint64_t deadline)
{
    tp_control *control = tp_controls_at(controls, key);
    tp_link *link = control ? control->origin.link : NULL;
    tp_status status = TP_OK;
    for (tp_packet packet; status == TP_OK && control && control->answered_serial < control->sent_serial;) {
        status = tp_now() < deadline ? tp_link_receive(link, deadline, &packet) : TP_EMPTY;
        if (status == TP_OK)
            tp_close_if_open(packet.fd);
        if (status == TP_OK && packet.message.kind == TP_CONTROL)
            status = tp_link_mirror_control(link, &packet.message, controls);
        control = tp_controls_at(controls, key);
    }
    if (status == TP_EMPTY)
        return tp_fail(TP_ERROR_TIMEOUT, "%s does not answer; if it is stopped, it takes the value when it goes on",
                       tp_link_describe(link).text);
    if (status == TP_CLOSED)
        return tp_fail(TP_ERROR_STATE, "%s has ended", tp_link_describe(link).text);
    if (status == TP_OK && (!control || control->was_refused))
        return tp_fail(TP_ERROR_STATE, "the job has just changed that control, and has refused the value");
    return status;
}

static tp_status set(survey *self, const char *name, const char *value)
{
    tp_controls *controls = &self->controls;
    tp_control *leader = NULL;
    tp_change change;
    uint64_t keys[TP_MAX_JOBS];
    uint32_t count = 0;
    if (self->left_out) /* it may be another rank of the run, or another run with the same control */
        return tp_fail(
            TP_ERROR_STATE,
            "nothing was set, since a job that may have the control did not answer; choose a job by its pid");
    TP_TRY(find_widget(controls, name, &leader));
    for (uint32_t i = 0; i < controls->count && count < TP_COUNT(keys); i++)
        if (controls->all[i]->leader == leader->key) {
            TP_TRY(tp_control_parse(controls->all[i], value, &change));
            keys[count++] = controls->all[i]->key;
        }
    TP_TRY(tp_control_parse(leader, value, &change));
    TP_TRY(tp_controls_steer(controls, leader, change));
    uint64_t deadline = tp_deadline(self->filter.remotes ? TP_REMOTE_ANSWER_MS : TP_ANSWER_MS);
    for (uint32_t i = 0; i < count; i++)
        TP_TRY(await_answer(controls, keys[i], deadline));
    return TP_OK;
}

tp_status tp_control_set(const tp_feed_filter *filter, const char *name, const char *value)
{
    TP_ENTER();
    TP_REQUIRE(name);
    survey self;
    tp_status status = survey_start(&self, filter, false);
    return survey_finish(&self, status == TP_OK ? set(&self, name, value) : status);
}
