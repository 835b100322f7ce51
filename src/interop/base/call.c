/* The public call that a thread is in. */
#include "interop/base/base.h"

#ifdef TP_HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) ((void)0)
#define nvtxRangePop() ((void)0)
#endif

static _Thread_local const char *current;
static _Thread_local bool timed_out;

const char *tp_call_enter(const char *name)
{
    const char *outer = current;
    current = outer ? outer : name;
    nvtxRangePushA(name);
    return outer;
}

void tp_call_leave(const char *const *outer)
{
    nvtxRangePop();
    current = *outer;
    timed_out &= current != NULL;
}

tp_paused_call tp_call_pause(void)
{
    tp_paused_call call = {current, timed_out};
    current = NULL;
    timed_out = false;
    return call;
}

void tp_call_resume(tp_paused_call call)
{
    current = call.name;
    timed_out = call.timed_out;
}

const char *tp_call_name(void)
{
    return current ? current : "tensorpane";
}

void tp_call_note_timeout(void)
{
    timed_out = current != NULL;
}

bool tp_call_has_timed_out(void)
{
    return timed_out;
}
