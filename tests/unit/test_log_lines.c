/* The parts of `explain` that read many bytes at a time, at every alignment. */
#include "explain/clean.h"
#include "explain/pattern.h"
#include "unit.h"

/* Returns what the pattern matches, where `#` in the text stands for the end of its anchor. */
static const char *matched(const char *source, const char *text)
{
    Context ctx = context_fresh();
    Pattern pattern;
    assert_true(pattern_compile(&ctx, source, (Location){0}, &pattern));
    size_t anchor = strcspn(text, "#"), size = strlen(text) - 1;
    char *line = arena_new(&arena, char, size + 2 * (size_t)TEXT_MARGIN) + TEXT_MARGIN;
    memcpy(mempcpy(line, text, anchor), text + anchor + 1, size - anchor);
    Match match;
    return pattern_match(&pattern, line + anchor, &match) ? bytes_text(&arena, match.whole) : "";
}

static void a_gap_of_any_length_ends_at_its_words_and_within_the_line(void **state)
{
    (void)state;
    for (int size = 0; size < 50; size++) {
        const char *gap = text_format(&arena, "%.*s", size,
                                      "e n d.en*Ex 'rE\\ro or:er0r 17 nd ee nn dd e-n-d "
                                      "rr oo");
        const char *both = text_format(&arena, "E'rr %s anchors#%s z\"Y", gap, gap);
        assert_string_equal(matched("err ... anchors ... zy", both),
                            text_replace(&arena, both, "#", ""));
        assert_string_equal(matched("anchors ... zy", text_format(&arena, "anchors#%s\nxzy", gap)),
                            "");
        assert_string_equal(matched("zy ... anchors", text_format(&arena, "zyx\n%sanchors#", gap)),
                            "");
        assert_true(*matched("anchors ... @", text_format(&arena, "anchors#%s@", gap)));
        const char *numbered = "^{number:number} ... anchors";
        assert_true(*matched(numbered, text_format(&arena, "x\n  12. %s anchors#", gap)));
        assert_false(*matched(numbered, text_format(&arena, "1 x\n x 12. %s anchors#", gap)));
    }
}

static void runs_of_wide_characters_are_cleaned_and_counted(void **state)
{
    (void)state;
    static const struct {
        const char *line, *clean;
        size_t width;
    } rows[] = {
        {"a███▍━━━━b", "a███▍    b", 10},
        {"\033[1m训练训练：““", "训练训练:\"\"", 7},
        {"éé\xc3", "éé\x1a", 3},
        {"训\xe8\xae", "训\x1a\x1a", 3},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *line = bytes_text(&arena, bytes_of(rows[i].line));
        size_t width, size = line_clean(line, strlen(line), &width);
        assert_string_equal(bytes_text(&arena, (Bytes){line, size}), rows[i].clean);
        assert_int_equal(width, rows[i].width);
    }
}

static void a_prefix_is_told_from_a_message(void **state)
{
    (void)state;
    /* `#` follows the prefix. */
    static const char *const lines[] = {
        "12: [rank3]:#x", "node1: #x",     "web-1   | #x", "web-1 | #x",
        "12.34 #x",       "#1234.5 x",     "#gcc12: x",    "#a1.so: x",
        "#X1Error: x",    "[node1:77] #x", "#[node:77] x", "a\tb\t2026-01-01T10:00:00Z #x",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *line = text_format(&arena, "%s\n", text_replace(&arena, lines[i], "#", ""));
        assert_int_equal(prefix_measure(line, strlen(line) - 1).size, strcspn(lines[i], "#"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gap_of_any_length_ends_at_its_words_and_within_the_line),
        cmocka_unit_test(runs_of_wide_characters_are_cleaned_and_counted),
        cmocka_unit_test(a_prefix_is_told_from_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
