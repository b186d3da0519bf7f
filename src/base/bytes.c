#include "base/bytes.h"

/* Tests sixteen positions at a time, by the needle's first and last byte: several times as fast as
 * memmem() on the short needles that are wanted here. */
size_t bytes_find(Bytes bytes, const char *needle, size_t length)
{
    if (length == 0 || length > bytes.size)
        return length ? bytes.size : 0;
    size_t places = bytes.size - length + 1;
    for (size_t at = 0; at < places; at += sizeof(Lanes)) {
        if (places - at >= sizeof(Lanes) &&
            !lanes_any((lanes_at(bytes.data + at) == (signed char)needle[0]) &
                       (lanes_at(bytes.data + at + length - 1) == (signed char)needle[length - 1])))
            continue;
        for (size_t i = at; i < at + sizeof(Lanes) && i < places; i++)
            if (bytes.data[i] == needle[0] && memcmp(bytes.data + i, needle, length) == 0)
                return i;
    }
    return bytes.size;
}

size_t bytes_find_either(Bytes bytes, char one, char other)
{
    size_t at = 0;
    for (; bytes.size - at >= sizeof(Lanes); at += sizeof(Lanes)) {
        Lanes lanes = lanes_at(bytes.data + at);
        Lanes found = (lanes == (signed char)one) | (lanes == (signed char)other);
        if (lanes_any(found))
            return at + lanes_first(found);
    }
    while (at < bytes.size && bytes.data[at] != one && bytes.data[at] != other)
        at++;
    return at;
}

char *bytes_text(Arena *arena, Bytes bytes)
{
    char *text = arena_new(arena, char, bytes.size + 1);
    return bytes.size ? memcpy(text, bytes.data, bytes.size) : text;
}
