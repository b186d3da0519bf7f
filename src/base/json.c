#include "base/json.h"

#include <pthread.h>
#include <string.h>

/* Jansson's allocator takes no argument of ours. */
static _Thread_local Arena *json_arena;

static void *json_allocate(size_t size)
{
    return arena_alloc(json_arena, size, 1);
}

static void json_keep(void *memory)
{
    (void)memory;
}

static void allocator_install(void)
{
    json_set_alloc_funcs(json_allocate, json_keep);
}

void json_use_arena(Arena *arena)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, allocator_install);
    json_arena = arena;
}

json_t *json_parse(const char *text)
{
    return text ? json_loads(text, 0, NULL) : NULL;
}

const char *json_render(const json_t *value)
{
    return text_format(json_arena, "%s\n", json_dumps(value, JSON_INDENT(2)));
}

json_t *json_from_text(const char *text)
{
    if (text_empty(text))
        return json_null();
    json_t *string = json_string(text);
    if (string)
        return string;
    char *ascii = text_copy(json_arena, text, strlen(text));
    for (char *at = ascii; *at; at++)
        if ((unsigned char)*at >= 0x80)
            *at = '?';
    return json_string(ascii);
}

json_t *json_from_strings(Strings list)
{
    json_t *array = json_array();
    array_each (text, list)
        json_array_append_new(array, json_from_text(*text));
    return array;
}

void json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    if (!text_empty(text))
        json_put(object, key, json_from_text(text));
}

const char *json_text(const json_t *object, const char *key)
{
    return text_or(json_string_value(json_object_get(object, key)), "");
}

double json_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

Strings json_strings(const json_t *object, const char *key)
{
    Strings list = {0};
    const json_t *array = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        array_push(json_arena, &list, text_or(json_string_value(json_array_get(array, i)), ""));
    return list;
}
