/* tensorpane: CUDA tensors on a Vulkan screen, and Vulkan's pixels in CUDA tensors.
 *
 * This header brings in everything that needs neither CUDA's headers nor Vulkan's. A renderer adds
 * <tensorpane/vulkan.h>, <tensorpane/launch.h> for kernels in its queues, and <tensorpane/canvas.h> to paint pictures.
 * base.h has the conventions. */
#ifndef TENSORPANE_TENSORPANE_H
#define TENSORPANE_TENSORPANE_H

#include "base.h"
#include "context.h"
#include "controls.h"
#include "feed.h"
#include "gl.h"
#include "handle.h"
#include "picture.h"
#include "ring.h"
#include "saving.h"
#include "snapshot.h"
#include "survey.h"
#include "tensor.h"
#include "viewer.h"

#endif
