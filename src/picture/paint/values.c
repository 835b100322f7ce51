#include "picture/paint/values.h"

#include "texel.h"

#include <tensorpane/canvas.h>

#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MIN_DIGITS = 4 };

void tp_text_add(tp_text *text, const char *format, ...)
{
    size_t used = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
    va_end(arguments);
}

static bool is_short_whole_number(double value)
{
    return value == floor(value) && fabs(value) < 1e10;
}

static bool is_exact(tp_dtype dtype, const char *text, double value)
{
    double read = strtod(text, NULL);
    return (tp_dtype_is_integer(dtype) ? read : tp_decode(dtype, tp_encode(dtype, read))) == value;
}

tp_text tp_describe_value(tp_dtype dtype, uint64_t bits, int max_characters)
{
    tp_text best = {""}, next;
    double value = tp_decode(dtype, bits);
    if (dtype == TP_COMPLEX64) {
        dtype = value <= FLT_MAX ? TP_F32 : TP_F64;
        value = tp_decode(dtype, tp_encode(dtype, value));
    }
    if (!isfinite(value))
        return isnan(value) ? (tp_text){"NaN"} : value > 0 ? (tp_text){"inf"} : (tp_text){"-inf"};
    if (dtype == TP_I64)
        tp_text_add(&best, "%" PRId64, (int64_t)bits);
    else if (dtype == TP_U64)
        tp_text_add(&best, "%" PRIu64, bits);
    else if (is_short_whole_number(value))
        tp_text_add(&best, "%.0f", value);
    if (*best.text && (int)strlen(best.text) <= max_characters)
        return best;
    /* More digits can be shorter, as 12346 is than 1.235e+04. */
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        int length = snprintf(next.text, sizeof next.text, "%.*g", digits, value);
        bool exact = is_exact(dtype, next.text, value);
        if (!exact && strchr(next.text, 'e')) /* 1e+09 would pass for a number with one digit */
            length = snprintf(next.text, sizeof next.text, "%.*e", digits - 1, value);
        if ((exact || digits >= MIN_DIGITS) &&
            (!*best.text || length <= max_characters || length < (int)strlen(best.text)))
            best = next;
        if (exact || digits > TP_MAX(max_characters, TP_VALUE_CHARACTERS))
            break;
    }
    return best;
}

void tp_describe_cell(tp_dtype dtype, uint64_t bits, int max_characters, bool may_wrap, tp_text lines[2])
{
    char *text = lines[0].text;
    lines[0] = tp_describe_value(dtype, bits, max_characters);
    *lines[1].text = '\0';
    char *digits = text + (*text == '-');
    if ((int)strlen(text) > max_characters && strncmp(digits, "0.", 2) == 0)
        memmove(digits, digits + 1, strlen(digits));
    if ((int)strlen(text) <= max_characters)
        return;
    double value = tp_decode(dtype, bits);
    for (int decimals = 0; decimals < MIN_DIGITS && (!decimals || !is_exact(dtype, text, value)); decimals++)
        snprintf(text, sizeof lines->text, "%.*e", decimals, value);
    char *exponent = strchr(text, 'e');
    if (!exponent)
        return;
    tp_text_add(&lines[1], "e%ld", strtol(exponent + 1, NULL, 10));
    *exponent = '\0';
    if (!may_wrap || (int)(strlen(text) + strlen(lines[1].text)) <= max_characters) {
        tp_text_add(&lines[0], "%s", lines[1].text);
        *lines[1].text = '\0';
    }
}

/* "3+4j (abs 5)" */
static void add_complex(tp_text *text, const tp_element *element, uint32_t channel)
{
    uint64_t bits = element->bits[channel];
    bool wide = element->dtype == TP_COMPLEX128;
    tp_dtype part = wide ? TP_F64 : TP_F32;
    tp_text imaginary = tp_describe_value(part, wide ? element->imaginary_bits[channel] : bits >> 32, INT32_MAX);
    tp_text_add(text, "%s%s%sj (abs %s)", tp_describe_value(part, wide ? bits : (uint32_t)bits, INT32_MAX).text,
                *imaginary.text == '-' ? "" : "+", imaginary.text,
                wide ? tp_describe_value(TP_F64, tp_encode(TP_F64, element->values[channel]), INT32_MAX).text
                     : tp_describe_value(TP_COMPLEX64, bits, INT32_MAX).text);
}

void tp_text_add_element(tp_text *text, const tp_element *element, uint32_t channels)
{
    for (uint32_t c = 0; c < channels; c++) {
        tp_text_add(text, "%s", c ? ", " : "");
        if (tp_dtype_is_complex(element->dtype))
            add_complex(text, element, c);
        else
            tp_text_add(text, "%s", tp_describe_value(element->dtype, element->bits[c], INT32_MAX).text);
    }
}

void tp_describe_range(const double ends[2], tp_text labels[2])
{
    /* Two digits of the span, and at least four in all. */
    double spans = fmax(fabs(ends[0]), fabs(ends[1])) / fabs(ends[1] - ends[0]);
    int digits = isfinite(spans) && spans > 100 ? TP_MIN((int)log10(spans) + 2, DBL_DECIMAL_DIG) : 4;
    for (int end = 0; end < 2; end++) {
        labels[end] = (tp_text){""};
        if (is_short_whole_number(ends[end]))
            tp_text_add(&labels[end], "%.0f", ends[end]);
        else
            tp_text_add(&labels[end], "%.*g", digits, ends[end]);
    }
}
