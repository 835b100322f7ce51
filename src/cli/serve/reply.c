#include "reply.h"

#include <stdarg.h>
#include <stdio.h>

reply reply_text(unsigned status, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? (reply){HTTP_FAILED} : (reply){status, "text/plain; charset=utf-8", text, (size_t)length};
}

reply reply_out_of_memory(void)
{
    return reply_text(HTTP_FAILED, "The server is out of memory.");
}
