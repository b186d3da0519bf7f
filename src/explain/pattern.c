#include "explain/pattern.h"

#include <ctype.h>

#include "explain/clean.h"
#include "explain/phrases.h"

enum {
    MIN_ANCHOR_LENGTH = 4,
    MAX_PHRASE_LENGTH = 14,
    MAX_VARIANTS = 256,
    MAX_BREAKS = 1,    /* in one run of spaces */
    MAX_STEPS = 10000, /* so that no text makes a match slow */
};

/* What a field is made of, besides digits. */
struct FieldType {
    const char *name;
    bool has_letters;
    const char *punctuation;
    int (*begins)(int);
};

static int is_anything(int byte)
{
    return byte;
}

static const FieldType field_types[] = {
    {"word", true, "_./+-@~%\x1a", is_anything},
    {"name", true, "_.-", is_anything},
    {"number", false, ".", isdigit},
    {"version", true, ".+", isdigit},
    {"range", true, "_.-+<>=!~*,[]", is_anything},
    {"text", true, NULL, is_anything},
};

/* Returns the first unmatched `)`, or with `stops_at_bar` also the first `|` outside parentheses,
 * or else the end of the text. */
static const char *choice_end(const char *at, bool stops_at_bar)
{
    for (size_t depth = 0; *at && (depth || (*at != ')' && !(stops_at_bar && *at == '|'))); at++)
        depth += (size_t)((*at == '(') - (*at == ')'));
    return at;
}

static void variants_add(Arena *arena, const char *text, Strings *variants)
{
    const char *open = strchr(text, '(');
    while (open && !(*choice_end(open + 1, true) == '|' && *choice_end(open + 1, false)))
        open = strchr(open + 1, '(');
    if (!open) {
        array_push(arena, variants, text);
        return;
    }
    const char *close = choice_end(open + 1, false);
    for (const char *choice = open + 1, *end; choice <= close && variants->count <= MAX_VARIANTS;
         choice = end + 1) {
        end = choice_end(choice, true);
        /* The start of `explain` does this thousands of times, too often for printf. */
        char *variant = arena_new(arena, char, strlen(text)), *at = variant;
        at = mempcpy(at, text, (size_t)(open - text));
        at = mempcpy(at, choice, (size_t)(end - choice));
        memcpy(at, close + 1, strlen(close + 1) + 1);
        variants_add(arena, variant, variants);
    }
}

bool pattern_variants(Context *ctx, const char *text, Location where, Strings *variants)
{
    *variants = (Strings){0};
    variants_add(ctx->arena, text, variants);
    array_each (variant, *variants)
        if (strchr(*variant, '|'))
            return fail_at(
                ctx, where,
                "a `|` stands between the choices of a group, whose parentheses must pair");
    return variants->count <= MAX_VARIANTS ||
           fail_at(ctx, where, "a pattern can be read in at most %d ways", MAX_VARIANTS);
}

static bool field_read(Context *ctx, const char *text, Location where, Token *token)
{
    const char *inside = text_until(ctx->arena, text + 1, "}"), *colon = strchr(inside, ':');
    *token = (Token){TOKEN_FIELD, text_until(ctx->arena, inside, ":"), strlen(inside) + 2};
    if (!strchr(text, '}') || !text_made_of(token->text, "_"))
        return fail_at(ctx, where, "a field is written `{name}` or `{name:type}`, not `%.40s`",
                       text);
    Strings names = {0};
    for (size_t i = 0; i < COUNT_OF(field_types); i++) {
        array_push(ctx->arena, &names, field_types[i].name);
        if (text_equal(colon ? colon + 1 : "word", field_types[i].name))
            token->type = &field_types[i];
    }
    return token->type || fail_unknown(ctx, where, "type of field", colon + 1, names);
}

static size_t words_read(Arena *arena, const char *text, Token *token)
{
    size_t size = strcspn(text, "{");
    const char *gap = strstr(text, "...");
    size -= size && !text[size] && text[size - 1] == '$';
    size = gap && gap < text + size ? (size_t)(gap - text) : size;
    char *folded = arena_new(arena, char, size + 1);
    *token = (Token){TOKEN_WORDS, folded};
    for (size_t i = 0; i < size; i++)
        if (byte_fold(text[i]))
            folded[token->size++] = byte_fold(text[i]);
    return size;
}

bool pattern_compile(Context *ctx, const char *text, Location where, Pattern *pattern)
{
    *pattern = (Pattern){0};
    size_t longest = 0;
    for (const char *at = text; *at;) {
        Token token = {TOKEN_EDGE};
        size_t size = 1;
        if (text_after(at, "...")) {
            token.kind = TOKEN_GAP;
            size = strlen("...");
        } else if (*at == '{') {
            if (!field_read(ctx, at, where, &token))
                return false;
            size = token.size;
        } else if (!(at == text && *at == '^') && strcmp(at, "$") != 0) {
            size = words_read(ctx->arena, at, &token);
        }
        token.space_before = at > text && !byte_fold(at[-1]);
        at += size;
        token.space_after = *at && !byte_fold(*at);
        if (token.kind == TOKEN_WORDS && token.size > longest) {
            longest = token.size;
            pattern->anchor = pattern->tokens.count;
        }
        if (token.kind != TOKEN_WORDS || token.size)
            array_push(ctx->arena, &pattern->tokens, token);
    }
    if (pattern->tokens.count > MAX_TOKENS)
        return fail_at(ctx, where, "a pattern has at most %d parts", MAX_TOKENS);
    return longest >= MIN_ANCHOR_LENGTH ||
           fail_at(ctx, where, "`%.80s` needs at least %d plain characters in a row", text,
                   MIN_ANCHOR_LENGTH);
}

const char *pattern_phrase(const Pattern *pattern)
{
    const Token *anchor = &pattern->tokens.items[pattern->anchor];
    return anchor->text + (anchor->size > MAX_PHRASE_LENGTH ? anchor->size - MAX_PHRASE_LENGTH : 0);
}

/* The state of a match in one direction, which is 1 or -1. A position lies between two bytes. */
typedef struct {
    const Pattern *pattern;
    Match *match;
    ptrdiff_t direction;
    ptrdiff_t steps_left;
    const char *reached;
} Matcher;

static char byte_ahead(const Matcher *matcher, const char *at)
{
    return at[matcher->direction < 0 ? -1 : 0];
}

static bool field_accepts(const FieldType *type, char byte)
{
    if (!type->punctuation)
        return byte && byte != '\n';
    return byte == FILLER || (byte >= '0' && byte <= '9') ||
           (type->has_letters && (isalpha((unsigned char)byte) || (signed char)byte < 0)) ||
           (byte && strchr(type->punctuation, byte));
}

/* Skips the bytes that matching ignores, across at most `breaks` line breaks. It stops at a byte
 * that a field of `type` accepts. */
static const char *spaces_skip(Matcher *matcher, const char *at, const FieldType *type, int breaks)
{
    for (char byte; (byte = byte_ahead(matcher, at)) && !byte_fold(byte);
         at += matcher->direction) {
        bool is_held = type && type->punctuation && byte != FILLER && field_accepts(type, byte);
        if (is_held || (byte == '\n' && breaks-- == 0))
            break;
        matcher->steps_left--;
    }
    return at;
}

static bool tokens_match(Matcher *matcher, size_t index, const char *at);

static bool words_match(Matcher *matcher, size_t index, const char *at)
{
    const Token *token = &matcher->pattern->tokens.items[index];
    for (size_t i = 0; i < token->size; i++, at += matcher->direction) {
        if (!byte_fold(byte_ahead(matcher, at)))
            at = spaces_skip(matcher, at, NULL, MAX_BREAKS);
        if (byte_fold(byte_ahead(matcher, at)) !=
            token->text[matcher->direction < 0 ? token->size - 1 - i : i])
            return false;
    }
    return tokens_match(matcher, index + (size_t)matcher->direction, at);
}

/* A field is greedy, and backtracks. Where the pattern has a space beside it, it does not split a
 * word. */
static bool field_match(Matcher *matcher, size_t index, const char *at)
{
    const Token *token = &matcher->pattern->tokens.items[index];
    ptrdiff_t direction = matcher->direction;
    bool is_text = !token->type->punctuation;
    const char *start = spaces_skip(matcher, at, token->type, MAX_BREAKS), *end = start;
    char behind = start[direction < 0 ? 0 : -1];
    if (!is_text && (direction < 0 ? token->space_after : token->space_before) &&
        behind != FILLER && isalnum((unsigned char)behind) && field_accepts(token->type, behind))
        return false;
    while (field_accepts(token->type, byte_ahead(matcher, end)) && matcher->steps_left-- > 0)
        end += direction;
    bool whole_words = !is_text && (direction < 0 ? token->space_before : token->space_after);
    for (const char *edge = end; edge != start && matcher->steps_left > 0; edge -= direction) {
        Bytes field = {direction < 0 ? edge : start, (size_t)((edge - start) * direction)};
        if ((edge != end && whole_words && byte_ahead(matcher, edge) != FILLER) ||
            !token->type->begins((unsigned char)*field.data))
            continue;
        matcher->match->fields[index] = field;
        if (tokens_match(matcher, index + (size_t)direction, edge))
            return true;
    }
    return false;
}

/* Skips to the end of the line, or to where the first two bytes of the words may stand. It may stop
 * too early, but never too late. */
static const char *words_approach(Matcher *matcher, const Token *words, const char *at)
{
    enum {
        LOWER = 'a' - 'A',
        WIDTH = sizeof(Lanes),
    };
    ptrdiff_t direction = matcher->direction;
    const char *nearest = words->text + (direction < 0 ? words->size - 1 : 0);
    signed char first = (signed char)(*nearest | LOWER),
                second = (signed char)(words->size > 1 ? nearest[direction] | LOWER : 0);
    for (; matcher->steps_left > 0; at += WIDTH * direction, matcher->steps_left -= WIDTH) {
        const char *start = direction < 0 ? at - WIDTH : at;
        Lanes here = lanes_at(start), next = lanes_at(start + direction);
        Lanes is_ignored = (next <= '\'') | (next == '`') | (next == '\\');
        Lanes may_follow = second ? ((next | LOWER) == second) | is_ignored : ~(Lanes){0};
        Lanes stops = (((here | LOWER) == first) & may_follow) | (here == '\n') | (here == 0);
        if (!lanes_any(stops))
            continue;
        size_t skipped = direction < 0 ? WIDTH - 1 - lanes_last(stops) : lanes_first(stops);
        matcher->steps_left -= (ptrdiff_t)skipped;
        return at + (ptrdiff_t)skipped * direction;
    }
    return at;
}

/* Skips back to the farthest place where a field can end that begins the line. */
static const char *first_field_approach(Matcher *matcher, const FieldType *type, const char *at)
{
    const char *end = at;
    Lanes edges;
    do {
        if ((matcher->steps_left -= (ptrdiff_t)sizeof(Lanes)) <= 0)
            return at;
        end -= sizeof(Lanes);
        edges = (lanes_at(end) == '\n') | (lanes_at(end) == 0);
    } while (!lanes_any(edges));
    for (end += lanes_last(edges) + 1; end < at && !byte_fold(*end);)
        end++;
    while (end < at && field_accepts(type, *end))
        end++;
    return end;
}

/* A gap is lazy, and stays within the line. */
static bool gap_match(Matcher *matcher, size_t index, const char *at)
{
    size_t next = index + (size_t)matcher->direction;
    const Token *token =
        next < matcher->pattern->tokens.count ? &matcher->pattern->tokens.items[next] : NULL;
    if (token && matcher->direction < 0 && next == 1 && token->kind == TOKEN_FIELD &&
        token[-1].kind == TOKEN_EDGE)
        at = first_field_approach(matcher, token->type, at);
    for (; matcher->steps_left > 0; at += matcher->direction) {
        if (token && token->kind == TOKEN_WORDS)
            at = words_approach(matcher, token, at);
        at = spaces_skip(matcher, at, NULL, 0);
        if (tokens_match(matcher, next, at))
            return true;
        if (!byte_fold(byte_ahead(matcher, at)))
            break;
    }
    return false;
}

static bool edge_match(Matcher *matcher, size_t index, const char *at)
{
    char byte = byte_ahead(matcher, spaces_skip(matcher, at, NULL, 0));
    return (!byte || byte == '\n') && tokens_match(matcher, index + (size_t)matcher->direction, at);
}

static bool tokens_match(Matcher *matcher, size_t index, const char *at)
{
    static bool (*const matchers[])(Matcher *, size_t, const char *) = {
        [TOKEN_WORDS] = words_match,
        [TOKEN_FIELD] = field_match,
        [TOKEN_GAP] = gap_match,
        [TOKEN_EDGE] = edge_match,
    };
    matcher->reached = at;
    /* Going backwards, the index wraps around after the first token. */
    return index >= matcher->pattern->tokens.count ||
           (matcher->steps_left-- > 0 &&
            matchers[matcher->pattern->tokens.items[index].kind](matcher, index, at));
}

bool pattern_match(const Pattern *pattern, const char *at, Match *match)
{
    Matcher back = {pattern, match, -1, MAX_STEPS}, forth = {pattern, match, 1, MAX_STEPS};
    if (!tokens_match(&back, pattern->anchor, at) || !tokens_match(&forth, pattern->anchor + 1, at))
        return false;
    match->whole = (Bytes){back.reached, (size_t)(forth.reached - back.reached)};
    return true;
}

/* Returns a captured field without fillers, and without the punctuation that ends a sentence. */
static const char *field_text(Arena *arena, Bytes field)
{
    char *text = arena_new(arena, char, field.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < field.size; i++)
        if (field.data[i] != FILLER)
            text[size++] = (char)(field.data[i] == UNREADABLE ? '?'
                                  : field.data[i] == '\t'     ? ' '
                                                              : field.data[i]);
    while (size && strchr("., ", text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, " ");
}

void match_fields(Arena *arena, const Pattern *pattern, const Match *match, Pairs *fields)
{
    array_each (token, pattern->tokens)
        if (token->kind == TOKEN_FIELD && !pairs_get(*fields, token->text))
            array_push(arena, fields,
                       (Pair){token->text,
                              field_text(arena, match->fields[token - pattern->tokens.items])});
}

Bytes match_field(const Pattern *pattern, const Match *match, const char *name)
{
    array_each (token, pattern->tokens)
        if (token->kind == TOKEN_FIELD && strcmp(token->text, name) == 0)
            return match->fields[token - pattern->tokens.items];
    return (Bytes){0};
}

uint32_t match_hash(const Pattern *pattern, const Match *match)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < pattern->tokens.count; i++)
        if (pattern->tokens.items[i].kind == TOKEN_FIELD)
            hash = bytes_hash(match->fields[i], hash);
    return hash;
}
