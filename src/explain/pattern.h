/* A message as a program prints it, with fields and gaps: `{file}: undefined symbol: {symbol}`.
 * It is found by its longest run of words, and matched from there in both directions. */
#pragma once

#include "base/bytes.h"
#include "base/context.h"

enum {
    MAX_TOKENS = 16,
    TEXT_MARGIN = sizeof(Lanes) + 1, /* how far a match may read before and after the text */
};

typedef enum {
    TOKEN_WORDS,
    TOKEN_FIELD,
    TOKEN_GAP,
    TOKEN_EDGE, /* the start or the end of a line */
} TokenKind;

typedef struct FieldType FieldType;

typedef struct {
    TokenKind kind;
    const char *text; /* the words after byte_fold(), or the field's name */
    size_t size;
    const FieldType *type;
    bool space_before, space_after;
} Token;

typedef struct {
    ARRAY(Token) tokens;
    size_t anchor; /* the index of the longest run of words */
} Pattern;

typedef struct {
    Bytes whole;
    Bytes fields[MAX_TOKENS]; /* by token */
} Match;

/* Expands the `(this|that)` groups of a pattern into one text for each combination. */
bool pattern_variants(Context *ctx, const char *text, Location where, Strings *variants);
bool pattern_compile(Context *ctx, const char *text, Location where, Pattern *pattern);
/* Returns the phrase to search for: the end of the pattern's anchor, folded. */
const char *pattern_phrase(const Pattern *pattern);
/* `at` is where that phrase ends in a text that has a NUL and a margin at each end. */
bool pattern_match(const Pattern *pattern, const char *at, Match *match);
/* Adds the fields that `fields` does not have yet. */
void match_fields(Arena *arena, const Pattern *pattern, const Match *match, Pairs *fields);
/* Returns one field as it stands in the window, or no bytes if the pattern has none so named. */
Bytes match_field(const Pattern *pattern, const Match *match, const char *name);
/* Returns a hash of the captured fields. */
uint32_t match_hash(const Pattern *pattern, const Match *match);
