/* Reusing and freeing the storage that changes of shape leave over. */
#include "share/storage.h"

enum { SPARE_LIFE_MS = 2000, MAX_SPARES = 32 };

void tp_pool_init(tp_pool *pool)
{
    *pool = (tp_pool){0};
    pthread_mutex_init(&pool->mutex, NULL);
}

static void destroy_list(tp_storage *storage)
{
    for (tp_storage *next; storage; storage = next) {
        next = storage->next;
        tp_storage_destroy(storage);
    }
}

void tp_pool_finish(tp_pool *pool)
{
    destroy_list(pool->spares);
    pthread_mutex_destroy(&pool->mutex);
}

static bool is_idle(const tp_storage *spare)
{
    uint64_t reached;
    return !spare->timeline || (tp_timeline_value(spare->timeline, &reached) == TP_OK && reached >= spare->last_use);
}

void tp_pool_trim(tp_pool *pool, uint64_t time)
{
    tp_storage *expired = NULL;
    pthread_mutex_lock(&pool->mutex);
    for (tp_storage **link = &pool->spares, *spare; (spare = *link);) {
        if (spare->expires <= time && is_idle(spare)) {
            *link = spare->next;
            spare->next = expired;
            expired = spare;
        } else {
            link = &spare->next;
        }
    }
    pthread_mutex_unlock(&pool->mutex);
    destroy_list(expired);
}

uint64_t tp_pool_next_expiry(tp_pool *pool)
{
    uint64_t first = UINT64_MAX;
    pthread_mutex_lock(&pool->mutex);
    for (const tp_storage *spare = pool->spares; spare; spare = spare->next)
        first = TP_MIN(first, spare->expires);
    pthread_mutex_unlock(&pool->mutex);
    return first;
}

static bool same_kind(const tp_storage *storage, const tp_context *context, const tp_format *format)
{
    return storage && tp_storage_context(storage) == context && storage->imported->format == format;
}

void tp_pool_put(tp_pool *pool, tp_storage *storage, const tp_storage *successor)
{
    if (!storage)
        return;
    const tp_backend_image *imported = storage->imported;
    bool outgrown = same_kind(successor, tp_storage_context(storage), imported->format) &&
                    successor->imported->extent.width >= imported->extent.width &&
                    successor->imported->extent.height >= imported->extent.height &&
                    !successor->imported->surface == !imported->surface;
    storage->expires = tp_deadline(outgrown ? 0 : SPARE_LIFE_MS);
    pthread_mutex_lock(&pool->mutex);
    storage->next = pool->spares;
    pool->spares = storage;
    pthread_mutex_unlock(&pool->mutex);
}

/* Takes a spare that holds the tiling, or returns NULL. *others counts the spares that it passed over. */
static tp_storage *take_spare(tp_pool *pool, const tp_context *context, const tp_tiling *tiling, uint32_t *others)
{
    *others = 0;
    pthread_mutex_lock(&pool->mutex);
    tp_storage **link = &pool->spares;
    for (; *link && !tp_storage_holds(*link, context, tiling); link = &(*link)->next)
        ++*others;
    tp_storage *spare = *link;
    if (spare)
        *link = spare->next;
    pthread_mutex_unlock(&pool->mutex);
    return spare;
}

/* A width or height that has grown once is likely to grow again, so it gets a quarter more. */
static uint32_t grown(uint32_t needed, uint32_t had, uint32_t limit)
{
    return needed <= had || needed > limit ? needed : TP_MIN(needed + needed / 4, limit);
}

tp_status tp_pool_take(tp_pool *pool, tp_context *context, const tp_tiling *tiling, const tp_storage *old,
                       tp_stream stream, tp_storage **storage)
{
    uint32_t spares;
    tp_storage *spare = *storage = take_spare(pool, context, tiling, &spares);
    if (spare)
        return spare->timeline ? tp_timeline_enqueue_wait(spare->timeline, spare->last_use, stream) : TP_OK;
    if (spares >= MAX_SPARES)
        tp_pool_trim(pool, UINT64_MAX);

    tp_size exact = tp_tiling_extent(tiling), padded = exact;
    bool outgrown = same_kind(old, context, tp_tiling_format(tiling));
    uint32_t limit = context ? context->gpu->limits.maxImageDimension2D : TP_MAX_PICTURE_SIDE;
    if (outgrown)
        padded = (tp_size){grown(exact.width, old->imported->extent.width, limit),
                           grown(exact.height, old->imported->extent.height, limit)};
    tp_status status = tp_storage_create(context, tiling, padded, storage);
    if (status != TP_ERROR_MEMORY || (!spares && !outgrown))
        return status;
    tp_pool_trim(pool, UINT64_MAX);
    return tp_storage_create(context, tiling, exact, storage);
}
