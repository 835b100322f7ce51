/* CUPTI's callbacks for the modules that CUDA loads. CUPTI is loaded on demand, and never unloaded. */
#include "backend.h"

#ifdef TP_HAVE_CUPTI
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <dlfcn.h>

#define CUPTI_CALLS(X)                                                                                                 \
    X(cuptiEnableCallback) X(cuptiGetCallbackState) X(cuptiGetResultString) X(cuptiSubscribe) X(cuptiUnsubscribe)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    CUPTI_CALLS(DECLARE)
} cupti;
static CUpti_SubscriberHandle subscriber;

/* CUPTI names a module by a number, and a kernel names it by its CUmodule. The calls that load one module show both. */
static const struct {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
} CALLBACKS[] = {
    {CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED},
    {CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleLoad},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx},
    {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary},
};

static void CUPTIAPI on_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    static _Thread_local uint32_t loads, last_loaded; /* since this thread entered one of those calls */
    const tp_module_listener *listener = user;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        const CUpti_CallbackData *call = data;
        CUmodule *const *first_parameter = call->functionParams; /* where each of these calls stores its module */
        if (call->callbackSite == CUPTI_API_EXIT && loads == 1 &&
            *(CUresult *)call->functionReturnValue == CUDA_SUCCESS)
            listener->identified(last_loaded, **first_parameter);
        loads = 0;
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        const CUpti_ModuleResourceData *module = ((const CUpti_ResourceData *)data)->resourceDescriptor;
        if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
            loads++;
            listener->loaded(last_loaded = module->moduleId, module->pCubin, module->cubinSize);
        } else {
            listener->unloading(module->moduleId);
        }
    }
}

/* A copy that is loaded already, such as PyTorch's, comes first: two in one process would both hook the driver. */
static tp_status load(void)
{
    static const char *const names[] = {"libcupti.so.13", "libcupti.so.12"};
    void *library = NULL;
    for (size_t i = 0; i < TP_COUNT(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
    for (size_t i = 0; i < TP_COUNT(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW);
    if (!library)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "graphs need CUPTI, and neither %s nor %s loads; it comes with the CUDA "
                       "Toolkit and with PyTorch, and its folder must be in LD_LIBRARY_PATH",
                       names[0], names[1]);
#define LOAD(name)                                                                                                     \
    if (!(*(void **)&cupti.name = dlsym(library, #name)))                                                              \
        return tp_fail(TP_ERROR_UNSUPPORTED, "CUPTI lacks " #name);
    CUPTI_CALLS(LOAD)
    return TP_OK;
}

static tp_status check(CUptiResult result)
{
    const char *text = "an unknown error";
    if (result == CUPTI_SUCCESS)
        return TP_OK;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return tp_fail(TP_ERROR_UNSUPPORTED,
                       "a profiler has taken CUPTI, which graphs need and which serves one tool at a time");
    cupti.cuptiGetResultString(result, &text);
    return tp_fail(TP_ERROR_UNSUPPORTED, "CUPTI, which graphs need, does not start: %s", text);
}

tp_status tp_cuda_listen(const tp_module_listener *listener)
{
    TP_TRY(tp_cuda_device_count(&(int){0}));
    TP_TRY(load());
    TP_TRY(check(cupti.cuptiSubscribe(&subscriber, on_callback, (void *)listener)));
    for (size_t i = 0; i < TP_COUNT(CALLBACKS); i++)
        TP_TRY_OR(check(cupti.cuptiEnableCallback(1, subscriber, CALLBACKS[i].domain, CALLBACKS[i].id)),
                  cupti.cuptiUnsubscribe(subscriber));
    return TP_OK;
}

bool tp_cuda_is_listening(void)
{
    uint32_t enabled = 0;
    return cupti.cuptiGetCallbackState(&enabled, subscriber, CALLBACKS[0].domain, CALLBACKS[0].id) == CUPTI_SUCCESS &&
           enabled;
}

void tp_cuda_stop_listening(void)
{
    if (tp_cuda_is_listening())
        cupti.cuptiUnsubscribe(subscriber);
}

#else

tp_status tp_cuda_listen(const tp_module_listener *listener)
{
    return tp_fail(TP_ERROR_UNSUPPORTED, "this build of tensorpane runs no graphs, as it found no CUPTI headers");
}

bool tp_cuda_is_listening(void)
{
    return false;
}

void tp_cuda_stop_listening(void)
{
}

#endif
