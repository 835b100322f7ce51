/* tensorpane: CUDA tensors on a Vulkan screen, and Vulkan's pixels in CUDA tensors.
 *
 * This header brings in everything that needs neither CUDA's headers nor Vulkan's. A renderer adds
 * <tensorpane/vulkan.h>, <tensorpane/launch.h> for kernels in its queues, and <tensorpane/canvas.h> to paint pictures.
 *
 * Conventions, which hold unless a comment says otherwise:
 *  - A call that can fail returns a tp_status, and tp_last_error() has the sentence. A failed call changes nothing,
 *    and leaves NULL in the handle that it would have returned.
 *  - Option structs start with struct_size, and zero is each field's default. NULL stands for all defaults.
 *  - Arguments are not referenced after a call returns, apart from tensor memory that a stream has yet to reach.
 *  - Destroy functions accept NULL, and must not race with other calls on the same object.
 *  - The calling thread's current CUDA device and context are left as they were.
 */
#ifndef TENSORPANE_TENSORPANE_H
#define TENSORPANE_TENSORPANE_H

#include "base.h"
#include "context.h"
#include "feed.h"
#include "picture.h"
#include "ring.h"
#include "survey.h"
#include "tensor.h"
#include "viewer.h"

#endif
