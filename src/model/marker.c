#include "model/marker.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_PARENTHESES = 16
};

typedef struct {
    Arena *arena;
    const char *at;
    const char *python, *machine; /* NULL where they are not known */
    const char *extra;            /* normalised; NULL for none */
    bool malformed;
} Scanner;

static bool take(Scanner *scanner, const char *token)
{
    scanner->at += strspn(scanner->at, " \t");
    const char *rest = text_after(scanner->at, token);
    if (!rest || (isalpha((unsigned char)*token) && isalnum((unsigned char)*rest)))
        return false;
    scanner->at = rest;
    return true;
}

/* Reads a string or a variable. Returns NULL for a variable whose value is not known. */
static const char *operand_read(Scanner *scanner)
{
    const char *quote = take(scanner, "\"") ? "\"" : take(scanner, "'") ? "'" : NULL;
    const char *word = text_until(scanner->arena, scanner->at, quote ? quote : " \t<>=!~()");
    scanner->at += strlen(word);
    if (quote) {
        scanner->malformed |= !take(scanner, quote);
        return word;
    }
    Version python = version_of(scanner->python);
    const char *series = python.text ? version_prefix(scanner->arena, &python, 2) : NULL;
    Pairs variables =
        PAIRS({"sys_platform", "linux"}, {"platform_system", "Linux"}, {"os_name", "posix"},
              {"implementation_name", "cpython"}, {"platform_python_implementation", "CPython"},
              {"python_implementation", "CPython"}, {"extra", text_or(scanner->extra, "")},
              {"python_version", series}, {"python_full_version", scanner->python},
              {"implementation_version", scanner->python}, {"platform_machine", scanner->machine},
              {"platform_release"}, {"platform_version"});
    if (strings_contain(STRINGS("os.name", "sys.platform", "platform.version", "platform.machine",
                                "platform.python_implementation"),
                        word))
        word = text_replace(scanner->arena, word, ".", "_");
    array_each (variable, variables)
        if (text_equal(variable->key, word))
            return variable->value;
    scanner->malformed = true;
    return NULL;
}

/* Each relation with its opposite. `~=` has none of its own. */
static const Pair RELATIONS[] = {{"===", "!="},    {"==", "!="}, {"!=", "=="},
                                 {"in", "not in"}, {"<=", ">"},  {">=", "<"},
                                 {"~=", "<"},      {"<", ">="},  {">", "<="}};

static Pair relation_read(Scanner *scanner, bool *negated)
{
    Pair relation = {0};
    *negated = take(scanner, "not");
    for (size_t i = 0; i < COUNT_OF(RELATIONS) && !relation.key; i++)
        if (take(scanner, RELATIONS[i].key))
            relation = RELATIONS[i];
    scanner->malformed |= !relation.key || (*negated && !text_equal(relation.key, "in"));
    return relation;
}

static Truth comparison_read(Scanner *scanner)
{
    bool negated;
    const char *left = operand_read(scanner);
    const char *relation = relation_read(scanner, &negated).key;
    const char *right = operand_read(scanner);
    if (!left || !right || !relation)
        return TRUTH_UNKNOWN;
    if (scanner->extra && (left == scanner->extra || right == scanner->extra)) {
        left = package_name_normal(scanner->arena, left);
        right = package_name_normal(scanner->arena, right);
    }
    Range range;
    Version version = version_of(left);
    if (scanner->python && version.text &&
        range_parse(scanner->arena, text_format(scanner->arena, "%s%s", relation, right), &range) &&
        !range.foreign)
        return range_admits(&range, &version, NULL) ? TRUTH_YES : TRUTH_NO;
    if (strpbrk(relation, "<>~"))
        return TRUTH_UNKNOWN;
    bool holds = text_equal(relation, "in") ? strstr(right, left) != NULL : text_equal(left, right);
    return holds != (negated || *relation == '!') ? TRUTH_YES : TRUTH_NO;
}

static Truth expression_read(Scanner *scanner, size_t depth)
{
    Truth any = TRUTH_NO;
    do {
        Truth all = TRUTH_YES;
        do {
            bool grouped = depth < MAX_PARENTHESES && take(scanner, "(");
            Truth term = grouped ? expression_read(scanner, depth + 1) : comparison_read(scanner);
            scanner->malformed |= grouped && !take(scanner, ")");
            all = term < all ? term : all;
        } while (take(scanner, "and"));
        any = all > any ? all : any;
    } while (take(scanner, "or"));
    return any;
}

static const char *operand_text(Scanner *scanner)
{
    const char *start = scanner->at;
    operand_read(scanner);
    return text_trim(scanner->arena,
                     text_copy(scanner->arena, start, (size_t)(scanner->at - start)));
}

static const char *comparison_negate(Scanner *scanner)
{
    Arena *arena = scanner->arena;
    bool negated;
    const char *left = operand_text(scanner);
    Pair relation = relation_read(scanner, &negated);
    const char *right = operand_text(scanner), *dot = strrchr(right, '.'),
               *opposite = text_format(arena, "%s %s %s", left,
                                       negated ? "in" : text_or(relation.value, ""), right);
    /* `~= "3.9"` also demands `== "3.*"`. */
    return text_equal(relation.key, "~=") && dot
               ? text_format(arena, "%s or %s != %.*s.*%c", opposite, left, (int)(dot - right),
                             right, *right)
               : opposite;
}

static const char *expression_negate(Scanner *scanner, size_t depth)
{
    Arena *arena = scanner->arena;
    Strings all = {0};
    do {
        Strings any = {0};
        do {
            bool grouped = depth < MAX_PARENTHESES && take(scanner, "(");
            array_push(arena, &any,
                       grouped ? expression_negate(scanner, depth + 1)
                               : comparison_negate(scanner));
            scanner->malformed |= grouped && !take(scanner, ")");
        } while (take(scanner, "and"));
        array_push(arena, &all, strings_join(arena, any, " or "));
    } while (take(scanner, "or"));
    return all.count > 1 ? text_format(arena, "(%s)", strings_join(arena, all, ") and ("))
                         : all.items[0];
}

const char *marker_negate(Arena *arena, const char *marker)
{
    return expression_negate(&(Scanner){arena, marker}, 0);
}

const char *markers_join(Arena *arena, const char *first, const char *second)
{
    return text_empty(first) || text_empty(second) || text_equal(first, second)
               ? text_or(first, second)
               : text_format(arena, "(%s) and (%s)", first, second);
}

bool marker_on_linux(Arena *arena, const char *marker, Truth *truth)
{
    Scanner scanner = {arena, marker};
    *truth = expression_read(&scanner, 0);
    return !scanner.malformed && !*scanner.at;
}

Truth marker_truth(Arena *arena, const char *marker, const char *python, const char *machine)
{
    return marker_truth_with_extra(arena, marker, python, machine, NULL);
}

Truth marker_truth_with_extra(Arena *arena, const char *marker, const char *python,
                              const char *machine, const char *extra)
{
    if (text_empty(marker))
        return TRUTH_YES;
    Scanner scanner = {arena, marker, python, machine, extra};
    Truth truth = expression_read(&scanner, 0);
    return scanner.malformed || *scanner.at ? TRUTH_UNKNOWN : truth;
}

Requirements requirements_applying(Arena *arena, Strings texts, const char *extras,
                                   const char *python, const char *machine)
{
    Strings chosen = text_split(arena, extras, ",");
    strings_add(arena, &chosen, "");
    Requirements applying = {0};
    array_each (text, texts) {
        Requirement need;
        bool applies = false;
        if (!requirement_read(arena, *text, &need) || !*need.name)
            continue;
        array_each (extra, chosen)
            applies |=
                marker_truth_with_extra(arena, need.marker, python, machine, *extra) == TRUTH_YES;
        need.marker = NULL;
        if (applies)
            array_push(arena, &applying, need);
    }
    return applying;
}

bool selection_add(Context *ctx, LineSelection *selection, const Requirement *line, Truth truth)
{
    if (truth == TRUTH_YES && *line->name) {
        void **slot = map_slot(ctx->arena, &selection->certain, line->name);
        size_t *earlier = *slot;
        if (earlier)
            return requirements_merge(ctx, &selection->lines.items[*earlier], line);
        *slot = earlier = arena_new(ctx->arena, size_t, 1);
        *earlier = selection->lines.count;
    }
    if (truth != TRUTH_NO)
        array_push(ctx->arena, &selection->lines, *line);
    return true;
}
