/* Untrusted little-endian bytes, and the one cursor through which they are read. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"

typedef struct {
    const char *data;
    size_t size;
} Bytes;

/* Returns the given range, clipped to the end of the bytes. */
static inline Bytes bytes_slice(Bytes bytes, uint64_t offset, uint64_t size)
{
    if (offset >= bytes.size)
        return (Bytes){0};
    return (Bytes){bytes.data + offset, size < bytes.size - offset ? size : bytes.size - offset};
}

static inline Bytes bytes_from(Bytes bytes, uint64_t offset)
{
    return bytes_slice(bytes, offset, UINT64_MAX);
}

/* A SIMD vector of sixteen bytes. */
typedef signed char Lanes __attribute__((vector_size(16)));

static inline Lanes lanes_at(const char *bytes)
{
    Lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

static inline bool lanes_any(Lanes lanes)
{
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    return halves[0] | halves[1];
}

/* Both return the index of a lane that a comparison has set. There must be one. */
static inline size_t lanes_first(Lanes lanes)
{
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    size_t half = !halves[0];
    return 8 * half + (size_t)__builtin_ctzll(le64toh(half ? halves[1] : halves[0])) / 8;
}

static inline size_t lanes_last(Lanes lanes)
{
    uint64_t halves[2];
    memcpy(halves, &lanes, sizeof halves);
    size_t half = halves[1] != 0;
    return 8 * half + 7 - (size_t)__builtin_clzll(le64toh(half ? halves[1] : halves[0])) / 8;
}

/* Both return the offset of the first occurrence, or the size if there is none. */
size_t bytes_find(Bytes bytes, const char *needle, size_t length);
size_t bytes_find_either(Bytes bytes, char one, char other);

static inline bool bytes_contain(Bytes bytes, const char *text)
{
    return bytes_find(bytes, text, strlen(text)) < bytes.size;
}

static inline bool bytes_start(Bytes bytes, const char *text)
{
    return bytes.size && bytes.size >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

static inline Bytes bytes_of(const char *text)
{
    return (Bytes){text, strlen(text)};
}

static inline bool bytes_equal(Bytes one, Bytes other)
{
    return one.size == other.size && (!one.size || memcmp(one.data, other.data, one.size) == 0);
}

/* Hashes eight bytes at a time, since most keys are long paths. `seed` may be an earlier hash. */
static inline uint32_t bytes_hash(Bytes bytes, uint32_t seed)
{
    uint64_t hash = bytes.size + ((uint64_t)seed << 32);
    for (size_t at = 0; at < bytes.size; at += sizeof hash) {
        uint64_t word = 0;
        if (bytes.size - at >= sizeof word)
            memcpy(&word, bytes.data + at, sizeof word);
        else
            memcpy(&word, bytes.data + at, bytes.size - at);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

/* Returns the part before the first `separator`, and advances `bytes` past that separator. */
static inline Bytes bytes_cut(Bytes *bytes, char separator)
{
    const char *end = bytes->size ? memchr(bytes->data, separator, bytes->size) : NULL;
    Bytes piece = {bytes->data, end ? (size_t)(end - bytes->data) : bytes->size};
    *bytes = bytes_from(*bytes, piece.size + 1);
    return piece;
}

/* Returns a copy that ends in a NUL. */
char *bytes_text(Arena *arena, Bytes bytes);

/* Returns the string at `offset`, or NULL if it has no terminating NUL within the bytes. */
static inline const char *bytes_string(Bytes bytes, uint64_t offset)
{
    Bytes rest = bytes_from(bytes, offset);
    return rest.size && memchr(rest.data, '\0', rest.size) ? rest.data : NULL;
}

/* A read past the end returns 0 and sets `failed`, which makes all later reads fail too. */
typedef struct {
    Bytes bytes;
    uint64_t at;
    bool failed;
} Cursor;

static inline uint64_t cursor_read(Cursor *cursor, size_t width)
{
    uint64_t value = 0;
    cursor->failed |= cursor->bytes.size < width || cursor->at > cursor->bytes.size - width;
    if (cursor->failed)
        return 0;
    memcpy(&value, cursor->bytes.data + cursor->at, width);
    cursor->at += width;
    return le64toh(value);
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
    return (uint8_t)cursor_read(cursor, sizeof(uint8_t));
}

static inline uint16_t cursor_u16(Cursor *cursor)
{
    return (uint16_t)cursor_read(cursor, sizeof(uint16_t));
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
    return (uint32_t)cursor_read(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    return cursor_read(cursor, sizeof(uint64_t));
}

/* Reads one member of a `Type` that is stored at the offset `record`. */
#define cursor_field(cursor, record, Type, member)                                                 \
    cursor_read_at(cursor, (record) + offsetof(Type, member), sizeof(((Type *)0)->member))

static inline uint64_t cursor_read_at(Cursor *cursor, uint64_t offset, size_t width)
{
    cursor->at = offset;
    return cursor_read(cursor, width);
}
