#include "explain/window.h"

#include "base/secret.h"
#include "explain/pattern.h"

Window window_create(Arena *arena)
{
    return (Window){arena_new(arena, char, WINDOW_SIZE + 2 * TEXT_MARGIN) + TEXT_MARGIN,
                    .lines = arena_new(arena, Line, WINDOW_LINES)};
}

static void line_close(Window *window, bool is_cut)
{
    Line line = window->open;
    char *text = window->text + line.start;
    size_t width, size = line_clean(text, window->size - line.start, &width), indent = 0;
    while (indent < size && text[indent] == ' ')
        indent++;
    window->size = line.start;
    window->open.after_blank = indent == size;
    if (indent < size) {
        text[size] = '\n';
        line.prefix = window->is_continuation ? (Prefix){0} : prefix_measure(text, size);
        text[size] = is_cut ? FILLER : '\n';
        line.end = line.start + (uint32_t)size;
        line.width = (uint32_t)width;
        window->lines[window->count++] = line;
        window->open.start = window->size = line.end + 1;
    }
    window->is_continuation = is_cut;
}

Bytes window_fill(Window *window, Bytes text)
{
    while (text.size && window->count + 2 < WINDOW_LINES &&
           window->open.start + 2 * (MAX_LINE_LENGTH + 1) < WINDOW_SIZE) {
        size_t held = window->size - window->open.start, room = MAX_LINE_LENGTH - held;
        size_t size = bytes_find_either(bytes_slice(text, 0, room), '\n', '\r');
        memcpy(window->text + window->size, text.data, size);
        window->size += size;
        text = bytes_from(text, size);
        if (!text.size)
            break;
        bool is_end = *text.data == '\n' || *text.data == '\r';
        /* Neither a CR at the start of a line nor the LF of a CRLF makes a blank line. */
        if (held + size || (*text.data == '\n' && !window->after_return))
            line_close(window, !is_end);
        window->after_return = *text.data == '\r' && held + size;
        window->open.where.line += *text.data == '\n';
        text = bytes_from(text, is_end);
    }
    return text;
}

void window_break(Window *window)
{
    line_close(window, false);
    window->open.after_blank = true;
}

void window_finalize(Window *window, bool is_all)
{
    Wrap wrap = wrap_detect(window);
    size_t from = window->finalized, end = window->count - (!is_all && window->count > from);
    while (from < end) {
        Line whole = window->lines[from];
        memset(window->text + whole.start, FILLER, whole.prefix.size);
        for (char joint; ++from < end && whole.end - whole.start < MAX_LINE_LENGTH &&
                         (joint = wrap_joint(window, wrap, &whole, &window->lines[from - 1]));) {
            const Line *next = &window->lines[from];
            char *text = window->text + next->start;
            size_t blank = whole.prefix.size && wrap.all_prefixed ? next->prefix.size : 0;
            blank += wrap.cuts_words ? 0 : strspn(text + blank, " ");
            memset(text, FILLER, blank);
            window->text[whole.end] = joint;
            whole.end = next->end;
        }

        window->lines[window->finalized++] = whole;
    }
    if (end < window->count)
        window->lines[window->finalized] = window->lines[end];
    window->count = window->finalized + (end < window->count);
    window->text[window->size] = '\0';
}

size_t window_drop(Window *window, size_t count)
{
    uint32_t shift = count < window->count ? window->lines[count].start : window->open.start;
    window->size -= shift;
    window->open.start -= shift;
    window->count -= count;
    window->finalized -= count;
    window->dropped += count;
    memmove(window->text, window->text + shift, window->size);
    for (size_t i = 0; i < window->count; i++) {
        window->lines[i] = window->lines[i + count];
        window->lines[i].start -= shift;
        window->lines[i].end -= shift;
    }
    return shift;
}

/* Moves from `at` towards `limit` to the next space. Cutting there leaves each secret whole, so
 * that it can be masked. */
static const char *word_edge(const char *at, const char *limit)
{
    while (at != limit && *at != ' ')
        at += at < limit ? 1 : -1;
    return at;
}

Quote window_quote(Arena *arena, const Window *window, size_t first, size_t last, Bytes focus)
{
    enum {
        AROUND = 160,
        MAX_FOCUS_LENGTH = 400,
    };
    const Line *line = &window->lines[first];
    const char *start = window->text + line->start, *end = window->text + window->lines[last].end;
    const char *after = focus.data + bytes_slice(focus, 0, MAX_FOCUS_LENGTH).size;
    const char *from = focus.data - start > AROUND ? word_edge(focus.data - AROUND, start) : start;
    const char *to = end - after > AROUND ? word_edge(after + AROUND, end) : end;

    Buffer text = {arena};
    buffer_add(&text, from > start ? "..." : "");
    for (const char *at = from; at < to; at++) {
        bool is_space = *at == '\n' || *at == '\t';
        if (*at != FILLER)
            buffer_append(&text, *at == UNREADABLE ? "?" : is_space ? " " : at, 1);
        if (*at == '\n')
            at += strspn(at + 1, " \v");
    }
    buffer_add(&text, to < end ? " ..." : "");
    return (Quote){line->where, line->in_notebook,
                   secrets_hide(arena, text_trim(arena, buffer_text(&text)))};
}
