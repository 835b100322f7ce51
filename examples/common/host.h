/* The plain Vulkan set-up that the renderer examples share. It stands for your engine: it owns the instance, the
 * device and the queues, and lends them to tensorpane. To stay short, it exits on any failure. */
#ifndef HOST_H
#define HOST_H

#ifdef HOST_USES_VOLK
#include <volk.h>
#endif
#include <tensorpane/launch.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(call) host_check((call) == TP_OK, #call, tp_last_error)
#define VK_CHECK(call) host_check((call) >= VK_SUCCESS, #call, NULL)
__attribute__((noreturn)) void host_fail(const char *call, const char *(*why)(void));

static inline void host_check(bool good, const char *call, const char *(*why)(void))
{
    if (!good)
        host_fail(call, why);
}

enum { HOST_IN_FLIGHT = 16, HOST_MOST_OBJECTS = 512, HOST_MOST_TARGETS = 5 };

typedef struct host_desc {
    tp_device tensors;                    /* AUTO: CUDA if it works here */
    const char *const *window_extensions; /* NULL: no swapchains */
    uint32_t window_extension_count;
    void (*lock_queue)(void *user, VkQueue queue);
    void (*unlock_queue)(void *user, VkQueue queue);
    void *user;
    /* Lets a program change what the device is made with. */
    void (*edit_device)(VkDeviceCreateInfo *info);
    void (*edit_adoption)(tp_adopt_desc *adoption);
    uint32_t flags; /* as in tp_context_desc */
} host_desc;

typedef struct host_queue {
    VkQueue handle;
    uint32_t family;
    VkCommandPool pool;
    VkCommandBuffer cmds[HOST_IN_FLIGHT];
    VkFence fences[HOST_IN_FLIGHT];
    uint32_t next;
} host_queue;

typedef struct host {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    host_queue graphics;
    host_queue compute, transfer; /* of families that do no more than that; handle is NULL where there is none */
    host_queue second_compute;    /* of the same family as `compute`, or with no handle */
    PFN_vkCmdPushDescriptorSetKHR push_descriptors;
    tp_device tensors;
    tp_context *context;
    bool can_launch; /* CUDA kernels in its queues */
    bool spins;      /* waits poll before they sleep */

    uint32_t object_count;
    struct {
        VkObjectType type;
        void *handle;
    } objects[HOST_MOST_OBJECTS];
} host;

/* Makes a device that suits tensorpane, and returns the result of adopting it. */
tp_status host_init(host *vk, const host_desc *desc);

/* Waits for the device, and destroys all that was made through these functions. */
void host_finish(host *vk);

/* Adds an object to those. host_destroy_from destroys the ones made since object_count had that value. */
void host_keep(host *vk, VkObjectType type, void *handle);
void host_destroy_from(host *vk, uint32_t object_count);

/* commands.c */

/* One submit: the command buffer, and the semaphores that it waits for and signals. */
typedef struct host_batch {
    host_queue *queue;
    VkCommandBuffer cmd;
    VkFence fence;
    tp_frame *frame;
    VkSemaphore acquired, drawn; /* a swapchain's, or NULL */
    tp_vk_point wait;            /* one more wait, if its semaphore is set */
} host_batch;

/* Starts recording, with the acquire of a frame that is open on the Vulkan side, or with NULL. */
host_batch host_begin(host *vk, host_queue *queue, tp_frame *frame);

/* The same with nothing recorded: it waits for the queue's next command buffer and fence to be free. */
host_batch host_next(host *vk, host_queue *queue, tp_frame *frame);

/* Records the frame's release, submits, and closes the frame. */
void host_submit(host_batch *batch);

/* The submit and the close alone, for a command buffer that has been ended. */
void host_submit_recorded(const host_batch *batch);

/* Blocks until that submit has run. */
void host_wait(host *vk, const host_batch *batch);

/* A barrier between all earlier and all later work, the host's reads included; and the same with a change of layout. */
void host_barrier(VkCommandBuffer cmd);
void host_layout(VkCommandBuffer cmd, VkImage image, VkImageLayout from, VkImageLayout to);

/* The cheapest barrier that orders dispatches and launches among themselves. */
void host_compute_barrier(VkCommandBuffer cmd);

/* Copies a whole image in GENERAL to a buffer. */
void host_copy_out(VkCommandBuffer cmd, VkImage image, VkExtent2D size, VkBuffer buffer);

/* memory.c */

typedef struct host_image {
    VkImage handle;
    VkImageView view;
} host_image;

typedef struct host_buffer {
    VkBuffer handle;
    void *mapped;
} host_buffer;

#define HOST_DEPTH_FORMAT VK_FORMAT_D32_SFLOAT

/* chain extends VkMemoryAllocateInfo. */
VkDeviceMemory host_allocate(host *vk, VkMemoryRequirements needs, bool mappable, const void *chain);
host_image host_create_image(host *vk, VkFormat format, VkExtent2D size, VkImageUsageFlags usage);
VkImageView host_create_view(host *vk, VkImage image, VkFormat format);
host_buffer host_create_buffer(host *vk, VkDeviceSize bytes, VkBufferUsageFlags usage);
/* In device memory, with an address for kernels in a queue. */
VkBuffer host_create_kernel_buffer(host *vk, VkDeviceSize bytes);
VkSampler host_create_sampler(host *vk, VkFilter filter);

/* pipeline.c */

typedef struct host_code {
    const uint32_t *words;
    size_t bytes;
} host_code;
#define HOST_CODE(array) ((host_code){(array), sizeof(array)})

/* Every pipeline has up to 128 bytes of push constants, a texture at binding 0 and a storage image at binding 1. */
typedef struct host_pipeline {
    VkPipeline handle;
    VkPipelineLayout layout;
    VkPipelineBindPoint bind_point;
    VkRenderPass pass;
    uint32_t color_count;
    bool depth;
} host_pipeline;

typedef struct host_pipeline_desc {
    host_code vertex, fragment;
    VkFormat colors[HOST_MOST_TARGETS]; /* up to the first that is 0 */
    VkFormat depth;                     /* 0: no depth test */
    bool points;                        /* and they add up; or else triangles */
    bool covers;                        /* every pixel is drawn, so the targets are not cleared */
    uint32_t vec4s;                     /* in each vertex of the vertex buffer; 0: none is bound */
} host_pipeline_desc;

host_pipeline host_create_graphics(host *vk, const host_pipeline_desc *desc);
host_pipeline host_create_compute(host *vk, host_code code);

/* views holds the colour targets, then the depth. */
VkFramebuffer host_create_framebuffer(host *vk, const host_pipeline *pipeline, const VkImageView *views,
                                      VkExtent2D size);

/* Begins the pass, and binds the pipeline. Targets are cleared to 0, depth to 1, and all end in GENERAL. */
void host_begin_pass(VkCommandBuffer cmd, const host_pipeline *pipeline, VkFramebuffer framebuffer, VkExtent2D size);
void host_push(VkCommandBuffer cmd, const host_pipeline *pipeline, const void *constants, uint32_t bytes);

/* Binds an image in GENERAL: as the texture, or with no sampler as the storage image. */
void host_bind(host *vk, VkCommandBuffer cmd, const host_pipeline *pipeline, VkImageView view, VkSampler sampler);

#endif
