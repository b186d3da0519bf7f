/* Reduces a line to what a terminal would show, and finds the prefix that launchers and CI add. */
#pragma once

#include "base/bytes.h"

/* The only control characters in a cleaned line, besides the tab. */
enum {
    FILLER = '\v',     /* replaces a prefix, or a line break inside a word */
    UNREADABLE = 0x1a, /* replaces a byte that is not valid UTF-8 */
};

/* Cleans a line in place: drops escape sequences and control characters, makes quotes ASCII, and
 * blanks box-drawing characters. Returns the new size, and sets `width` to the length in
 * characters. */
size_t line_clean(char *line, size_t size, size_t *width);

typedef struct {
    uint32_t size;
    uint32_t source; /* the same for each line of one rank or host; 0 if it names none */
    uint32_t rank;   /* the rank in the job plus one, or 0 if torch has not named it */
} Prefix;

/* A newline must follow the line's `size` bytes. */
Prefix prefix_measure(const char *line, size_t size);
