/* Jansson, allocating from an arena so that no reference is ever counted, with shorthands. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* Each thread calls this before it makes any JSON. */
void json_use_arena(Arena *arena);

/* Returns NULL if the text is NULL or not valid JSON. */
json_t *json_parse(const char *text);
/* Returns indented JSON with a final newline. */
const char *json_render(const json_t *value);

/* Returns JSON's null for an unset string. Bytes that are not UTF-8 become `?`. */
json_t *json_from_text(const char *text);
json_t *json_from_strings(Strings list);
void json_put(json_t *object, const char *key, json_t *value);
/* Leaves the key out if the text is unset. */
void json_put_text(json_t *object, const char *key, const char *text);
/* Returns "" if the key is missing or holds something else. */
const char *json_text(const json_t *object, const char *key);
/* Returns 0 if the key is missing or holds something else. */
double json_number(const json_t *object, const char *key);
Strings json_strings(const json_t *object, const char *key);
