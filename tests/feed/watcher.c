/* Watches a feed of one-colour frames, of its parent, until it is killed. It prints a dot for each, and fails if one is
 * torn. */
#include <tensorpane/tensorpane.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void attach(void *feed, const tp_feed_info *info)
{
    if (!*(tp_feed **)feed)
        tp_feed_attach(info->address, feed);
}

int main(void)
{
    static uint8_t rgba[4 << 20];
    tp_feed *feed = NULL;
    uint32_t width, height, last = 0;
    tp_status status = tp_feed_list(&(tp_feed_filter){sizeof(tp_feed_filter), .pid = getppid()}, attach, &feed);
    while (status == TP_OK && (status = tp_feed_next(feed, 60000, &width, &height)) == TP_OK &&
           (status = tp_feed_render(feed, rgba, sizeof rgba)) == TP_OK) {
        uint32_t number = rgba[0] | rgba[1] << 8 | rgba[2] << 16;
        if (memcmp(rgba, rgba + 4, (size_t)4 * width * height - 4) != 0 || number <= last) {
            fprintf(stderr, "frame %u is torn, or is not after frame %u\n", number, last);
            return 3;
        }
        last = number;
        putchar('.');
        fflush(stdout);
    }
    if (status != TP_CLOSED)
        fprintf(stderr, "%s\n", tp_last_error());
    tp_feed_destroy(feed);
    return status != TP_CLOSED;
}
