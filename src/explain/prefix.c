/* Recognises what launchers, CI systems and build tools put before each line. */
#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "explain/clean.h"

/* In a shape, 9 is a digit and D several, W a name, H a host's name, _ spaces, and * anything. */
static const struct {
    char shape[24];
    bool names_source;
} prefixes[] = {
    {"[*]<stdW>:", true},    /* Open MPI's --tag-output, horovodrun */
    {"[H]:", true},          /* torchrun: [rank3], [default0] */
    {"[D] ", true},          /* MPICH's -prepend-rank */
    {"[H:D] ", true},        /* Open MPI's own messages */
    {"[pod/*] ", true},      /* kubectl */
    {"(*pid=*) ", true},     /* Ray, vLLM */
    {"D: ", true},           /* srun --label */
    {"H: ", true},           /* pdsh, DeepSpeed */
    {"H_| ", true},          /* Compose */
    {"D-D-DTD:D:*Z "},       /* GitHub Actions, docker logs -t */
    {"[D-D-DTD:D:*] "},      /* Jenkins */
    {"[D:D:D] "},            /* TeamCity, ts */
    {"*\t*\tD-D-DTD:D:*Z "}, /* gh run view --log */
    {"##[W]"},               /* Actions' and Azure's levels */
    {"#D D.D "},             /* BuildKit */
    {"#D "},
    {"9.999 "}, /* its closing summary, whose times have four digits */
    {"99.99 "},
    {"999.9 "},
    {"Step #D: "}, /* Cloud Build */
    {">> D "},     /* Spack */
    {"E   "},      /* pytest */
    {"> "},
    {"| "},
};

enum {
    MAX_PART_LENGTH = 80,
    MAX_PREFIXES = 6
};

static size_t name_span(const char *text)
{
    size_t size = 0;
    while (size < MAX_PART_LENGTH && (isalnum((unsigned char)text[size]) || text[size] == '-' ||
                                      text[size] == '_' || text[size] == '.'))
        size++;
    return size;
}

/* Programs and files with names like a host's are excluded, since they are part of the message. */
static bool is_host_name(Bytes name)
{
    static const char *const others[] = {"cc1", "collect2", "gcc", "clang", "python", "pip", "lib"};
    bool has_digit = false;
    for (size_t i = 0; i < name.size; i++) {
        has_digit |= name.data[i] >= '0' && name.data[i] <= '9';
        if ((name.data[i] == '.' && bytes_start(bytes_from(name, i), ".so")) ||
            (name.data[i] == 'E' && bytes_start(bytes_from(name, i), "Error")))
            return false;
    }
    for (size_t i = 0; has_digit && i < COUNT_OF(others); i++)
        if (*name.data == *others[i] && bytes_start(name, others[i]))
            return false;
    return has_digit;
}

static const char *shape_end(const char *shape, const char *text);

/* Finds the shape further along the line. It must begin with a literal character. */
static const char *shape_search(const char *shape, const char *text)
{
    Bytes rest = {text, (size_t)(strchrnul(text, '\n') - text)};
    const char *end = NULL;
    for (rest = bytes_slice(rest, 0, MAX_PART_LENGTH); !end && rest.size;) {
        const char *at = memchr(rest.data, *shape, rest.size);
        if (!at)
            break;
        end = shape_end(shape, at);
        rest = bytes_from(rest, (size_t)(at + 1 - rest.data));
    }
    return end;
}

/* Returns where the shape ends if the text starts with it, or NULL. */
static const char *shape_end(const char *shape, const char *text)
{
    for (; *shape; shape++) {
        if (*shape == '*')
            return shape_search(shape + 1, text);
        if (*shape == 'H') {
            Bytes name = {text, name_span(text)};
            const char *end = shape_end(shape + 1, text + name.size);
            return end && is_host_name(name) ? end : NULL;
        }
        size_t size = *shape == *text;
        if (*shape == 'D' || *shape == '9')
            for (size = 0; isdigit((unsigned char)text[size]) && (*shape == 'D' || !size);)
                size++;
        else if (*shape == '_')
            size = strspn(text, " ");
        else if (*shape == 'W')
            size = name_span(text);
        if (!size)
            return NULL;
        text += size;
    }
    return text;
}

/* Returns the shapes that may begin the text, as bits by their index. Most lines have none. */
static uint32_t shapes_for(const char *text, bool has_tab)
{
    static_assert(COUNT_OF(prefixes) <= 32, "a shape is a bit");
    size_t digits = 0;
    while (text[digits] >= '0' && text[digits] <= '9')
        digits++;
    const char *name_end = text + name_span(text);
    bool may_be_host = (*name_end == ':' && name_end[1] == ' ') ||
                       (*name_end == ' ' && (name_end[1] == ' ' || name_end[1] == '|'));
    uint32_t shapes = 0;
#pragma GCC unroll 32
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *shape = prefixes[i].shape;
        size_t marks = strspn(shape, "D9");
        bool may_begin =
            marks ? digits && text[digits] == shape[marks] && (*shape == 'D' || digits == marks)
            : *shape == 'H' ? may_be_host
            : *shape == '*' ? has_tab
                            : *shape == *text;
        shapes |= (uint32_t)may_begin << i;
    }
    return shapes;
}

Prefix prefix_measure(const char *line, size_t size)
{
    Prefix prefix = {0};
    bool has_tab = memchr(line, '\t', size) != NULL;
    for (size_t round = 0; round < MAX_PREFIXES; round++) {
        size_t i = 0;
        const char *start = line + prefix.size, *end = NULL;
        while (*start == ' ')
            start++;
        for (uint32_t shapes = shapes_for(start, has_tab); shapes && !end; shapes &= shapes - 1) {
            i = (size_t)__builtin_ctz(shapes);
            end = shape_end(prefixes[i].shape, start);
        }
        if (!end)
            break;
        prefix.size = (uint32_t)(end - line);
        if (prefixes[i].names_source)
            prefix.source = bytes_hash((Bytes){start, (size_t)(end - start)}, prefix.source) | 1;
        if (*start == '[' && shape_end("[rankD]:", start))
            prefix.rank = (uint32_t)strtoul(start + strlen("[rank"), NULL, 10) + 1;
    }
    return prefix;
}
