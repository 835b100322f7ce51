/* A stand-in for NVIDIA's driver, which lets a CPU context launch. It proves what reaches the driver, and no more. */
#pragma once

#include "rig.h"

enum { SURFACE_HANDLE = 0x51 };
#define QUEUE_ADDRESS UINT64_C(0xde00000000)
#define CUDA_POINTER UINT64_C(0x7f1200000000)
#define TEXTURE_HANDLE UINT64_C(0x30000007e) /* the sampler 3 and the view 0x7e */

extern struct fake_nvx {
    struct VolkDeviceTable driver; /* the real one */
    int modules, functions;        /* that exist. A function's handle is its name. */
    VkResult module_result;
    size_t module_bytes;
    bool module_is_wide;  /* it asked for the 64-bit texturing mode */
    uint32_t revision;    /* of both extensions */
    tp_recorder recorder; /* which is recording */
} nvx;

/* The test sets vkCmdCuLaunchKernelNVX itself. */
int nvx_setup(void **state);
int nvx_teardown(void **state);
