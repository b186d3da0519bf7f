#include "explain/clean.h"

#include "base/text.h"
#include "base/unicode.h"

enum {
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    WIDE_SIZE = 3,
    MAX_NAME_LENGTH = 80 /* of a directory */
};

static bool is_plain(char byte)
{
    return (signed char)byte >= ' ' && byte != DELETE && byte != '[' && byte != '\\';
}

static size_t plain_span(Bytes rest)
{
    size_t at = 0;
    for (; rest.size - at >= sizeof(Lanes); at += sizeof(Lanes)) {
        Lanes lanes = lanes_at(rest.data + at);
        Lanes special = (lanes < ' ') | (lanes == DELETE) | (lanes == '[') | (lanes == '\\');
        if (lanes_any(special))
            return at + lanes_first(special);
    }
    while (at < rest.size && is_plain(rest.data[at]))
        at++;
    return at;
}

static size_t span_within(Bytes rest, size_t at, char lowest, char highest)
{
    while (at < rest.size && rest.data[at] >= lowest && rest.data[at] <= highest)
        at++;
    return at;
}

/* Returns the length of the sequence that begins with ESC, by ECMA-48. */
static size_t escape_span(Bytes rest)
{
    if (bytes_start(rest, "\033]")) {
        size_t at = 2;
        while (at < rest.size && rest.data[at] != '\a' && rest.data[at] != ESCAPE)
            at++;
        return at;
    }
    size_t end = span_within(rest, bytes_start(rest, "\033[") ? span_within(rest, 2, '0', '?') : 1,
                             ' ', '/');
    return end + (end < rest.size && rest.data[end] >= '0');
}

/* Returns the length of a colour sequence whose ESC was lost or spelled out, or 0. */
static size_t colour_span(Bytes rest)
{
    size_t end = span_within(rest, 1, '0', ';');
    return end < rest.size && (rest.data[end] == 'm' || rest.data[end] == 'K') &&
                   (end > 1 || bytes_start(rest, "[m[K"))
               ? end + 1 + (bytes_start(bytes_from(rest, end), "m[K") ? 2 : 0)
               : 0;
}

static size_t spelled_escape_strip(const char *line, size_t size)
{
    static const char *const spellings[] = {"^[",  "\\x1b", "\\u001b", "\\033",       "\\e",
                                            "ESC", "#033",  "\u241b",  "\xef\xbf\xbd"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        size_t length = strlen(spellings[i]);
        if (size >= length && memcmp(line + size - length, spellings[i], length) == 0)
            return size - length;
    }
    return size;
}

/* Whether a backslash after this text separates directories, as in `site-packages\numpy`. */
static bool ends_in_windows_path(const char *line, size_t size)
{
    size_t at = size;
    while (at && size - at < MAX_NAME_LENGTH && !strchr("\\ \"'", line[at - 1]))
        at--;
    return (at && line[at - 1] == '\\') || (size - at == strlen("C:") && line[size - 1] == ':');
}

/* Maps a character that is not plain ASCII to an ASCII one, to itself, or to 0 to drop it. */
static uint32_t code_clean(uint32_t code)
{
    if (code == 0xa0 || (code >= 0x2500 && code < 0x2580))
        return ' ';
    if (code == 0xff1a)
        return ':'; /* compilers print a full-width colon in Chinese locales */
    if (code >= 0x2018 && code <= 0x201f)
        return code < 0x201c ? '\'' : '"';
    return unicode_is_hidden(code) && code != '\t' ? 0 : code;
}

/* Returns how often the first character, of `size` bytes, stands in a row, as in a progress bar. */
static size_t repeats_count(Bytes rest, size_t size)
{
    size_t count = 1;
    for (size_t at = size; at < rest.size && rest.data[at] == rest.data[at - size]; at++)
        count += at + 1 == (count + 1) * size;
    return count;
}

/* Returns the length of a run of U+3000 to U+CFFF, the scripts of East Asia, which need no
 * cleaning.
 */
static size_t wide_span(Bytes rest)
{
    const unsigned char *text = (const unsigned char *)rest.data;
    size_t at = 0;
    while (rest.size - at >= WIDE_SIZE && text[at] >= 0xe3 && text[at] <= 0xec &&
           (text[at + 1] & 0xc0) == 0x80 && (text[at + 2] & 0xc0) == 0x80)
        at += WIDE_SIZE;
    return at;
}

size_t line_clean(char *line, size_t size, size_t *width)
{
    size_t kept = 0, trailing = 0;
    for (Bytes rest = {line, size}; rest.size;) {
        uint32_t code;
        size_t wide = wide_span(rest), taken = wide ? wide : plain_span(rest);
        trailing += wide - wide / WIDE_SIZE;
        if (taken) {
            if (line + kept != rest.data)
                memmove(line + kept, rest.data, taken);
            kept += taken;
        } else if (*rest.data == ESCAPE) {
            taken = escape_span(rest);
        } else if (*rest.data == '[' && (taken = colour_span(rest))) {
            kept = spelled_escape_strip(line, kept);
        } else if (bytes_start(rest, "\\n") && !ends_in_windows_path(line, kept)) {
            taken = 2; /* a line break of a traceback in a JSON string or a Python repr */
            line[kept++] = ' ';
        } else if (!(taken = utf8_read(rest, &code))) {
            taken = 1;
            line[kept++] = UNREADABLE;
        } else if (code == '\b' && kept && is_plain(line[kept - 1])) {
            kept--;
        } else if ((code = code_clean(code))) {
            size_t times = taken > 1 ? repeats_count(rest, taken) : 1;
            size_t length = utf8_write(line + kept, code);
            for (size_t at = kept + length; at < kept + times * length; at++)
                line[at] = line[at - length];
            kept += times * length;
            trailing += times * (length - 1);
            taken *= times;
        }
        rest = bytes_from(rest, taken);
    }
    *width = kept > trailing ? kept - trailing : kept;
    return kept;
}
