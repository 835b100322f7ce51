/* Takes the place of browser_rows.c in a build without --serve. */
#include "producer.h"

void run_browser_watcher_row(bench *b, VkExtent2D size)
{
}

void run_slow_link_row(bench *b, VkExtent2D size)
{
}

void run_interact_browser_row(bench *b, VkExtent2D size)
{
}
