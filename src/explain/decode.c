#include "explain/decode.h"

#include <ctype.h>

#include "base/text.h"

enum {
    CELL_DEPTH = 3, /* {"cells": [{ */
    ESCAPE_SIZE = sizeof "\\u0000" - 1,
};

static const char *decompressor_for(Bytes head)
{
    static const Pair archives[] = {{"\x1f\x8b\x08", "zcat"},
                                    {"\x28\xb5\x2f\xfd", "zstdcat"},
                                    {"\xfd\x37zXZ", "xzcat"},
                                    {"BZh91AY", "bzcat"},
                                    {"PK\x03\x04", "unzip -p"}};
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        if (bytes_start(head, archives[i].key))
            return archives[i].value;
    return NULL;
}

/* UTF-16 shows by its byte order mark, or by the zero byte beside each ASCII character. */
static bool is_utf16(Bytes head, Utf16 *state)
{
    enum {
        SAMPLE = 512
    };
    size_t zeros[2] = {0}, size = head.size < SAMPLE ? head.size : SAMPLE;
    for (size_t at = 0; at + 1 < size; at += 2)
        zeros[head.data[at] != 0] += !head.data[at] != !head.data[at + 1];
    state->big_endian = bytes_start(head, "\xfe\xff") || zeros[0] > zeros[1];
    return bytes_start(head, "\xff\xfe") || bytes_start(head, "\xfe\xff") ||
           zeros[!state->big_endian] > size / 3;
}

static Wrapping wrapping_of(Bytes head)
{
    head = bytes_from(head, bytes_start(head, "\xef\xbb\xbf") ? 3 : 0);
    if (bytes_start(head, "{\"log\":\""))
        return WRAPPING_DOCKER;
    while (head.size && isspace((unsigned char)*head.data))
        head = bytes_from(head, 1);
    return bytes_start(head, "{") &&
                   (bytes_contain(head, "\"cell_type\":") || bytes_contain(head, "\"nbformat\":"))
               ? WRAPPING_NOTEBOOK
               : WRAPPING_NONE;
}

/* A cell's source is left out: it may well quote an error that never happened. */
static bool value_is_wanted(const JsonReader *json)
{
    if (json->wrapping == WRAPPING_DOCKER)
        return text_equal(json->keys[1], "log");
    Strings texts = STRINGS("text", "traceback", "evalue", "text/plain");
    if (json->depth <= CELL_DEPTH || !text_equal(json->keys[CELL_DEPTH], "outputs"))
        return false;
    for (size_t depth = CELL_DEPTH; depth <= json->depth && depth < MAX_KEY_DEPTH; depth++)
        if (strings_contain(texts, json->keys[depth]))
            return true;
    return false;
}

static size_t structure_read(JsonReader *json, char byte, char *out)
{
    char *key = json->keys[json->depth < MAX_KEY_DEPTH ? json->depth : 0];
    if (byte == '"') {
        json->in_string = true;
        json->is_wanted = value_is_wanted(json);
        json->string_size = 0;
    } else if (byte == ':') {
        memcpy(key, json->string, json->string_size);
        key[json->string_size] = '\0';
    } else if (byte == '{' || byte == '[') {
        json->depth++;
    } else if (byte == ',' || byte == '}' || byte == ']') {
        bool in_traceback = json->depth > CELL_DEPTH && json->depth < MAX_KEY_DEPTH &&
                            text_equal(json->keys[json->depth - 1], "traceback");
        bool ends_value = *key && json->depth > CELL_DEPTH;
        bool ends_cell =
            byte == '}' && json->depth == CELL_DEPTH && text_equal(json->keys[1], "cells");
        *key = '\0';
        json->depth -= byte != ',' && json->depth;
        *out = ends_cell ? '\n' : '\r';
        return json->wrapping == WRAPPING_NOTEBOOK && (in_traceback || ends_value || ends_cell);
    }
    return 0;
}

static size_t escape_read(JsonReader *json, char byte, char *out)
{
    static const char letters[] = "nrtbf", meanings[] = "\n\r\t\b\f";
    if (++json->escape == 2 && byte != 'u') {
        const char *letter = memchr(letters, byte, sizeof letters - 1);
        json->escape = 0;
        *out = *(letter ? &meanings[letter - letters] : &byte);
        return 1;
    }
    unsigned digit = byte > '9' ? (unsigned)(byte + 9) & 0xf : (unsigned)byte & 0xf;
    json->unit = (json->unit << 4 | digit) & 0xffff;
    if (json->escape < ESCAPE_SIZE)
        return 0;
    json->escape = 0;
    return utf16_write_unit(&json->pair, json->unit, out);
}

/* Reads a byte of an escape, or the quote that ends the string. */
static size_t string_read(JsonReader *json, char byte, char *out)
{
    if (!json->escape) {
        json->escape = json->in_string = byte == '\\';
        return 0;
    }
    *out = byte;
    size_t size = escape_read(json, byte, out);
    if (size && json->string_size + 1 < MAX_KEY_LENGTH)
        json->string[json->string_size++] = *out;
    if (*out == '\n' && json->wrapping == WRAPPING_NOTEBOOK)
        *out = '\r';
    return json->is_wanted ? size : 0;
}

/* Reads the bytes of a string up to its end or its next escape, and returns how many it wrote. */
static size_t plain_read(JsonReader *json, Bytes *rest, char *out)
{
    size_t size = bytes_find_either(*rest, '"', '\\');
    for (size_t i = 0; i < size && json->string_size + 1 < MAX_KEY_LENGTH; i++)
        json->string[json->string_size++] = rest->data[i];
    size_t written = json->is_wanted ? size : 0;
    memcpy(out, rest->data, written);
    for (size_t i = 0; json->wrapping == WRAPPING_NOTEBOOK && i < written; i++)
        out[i] = (char)(out[i] == '\n' ? '\r' : out[i]);
    *rest = bytes_from(*rest, size);
    return written;
}

Bytes decoder_run(Decoder *decoder, Bytes piece)
{
    if (!decoder->has_begun) {
        decoder->decompressor = decompressor_for(piece);
        decoder->is_utf16 = is_utf16(piece, &decoder->utf16);
    }
    if (decoder->is_utf16)
        piece = (Bytes){decoder->decoded, utf16_decode(&decoder->utf16, piece, decoder->decoded)};
    JsonReader *json = &decoder->json;
    if (!decoder->has_begun)
        json->wrapping = wrapping_of(piece);
    decoder->has_begun = true;
    if (json->wrapping == WRAPPING_NONE)
        return piece;

    size_t size = 0;
    for (; piece.size; piece = bytes_from(piece, 1)) {
        if (json->in_string && !json->escape)
            size += plain_read(json, &piece, decoder->unwrapped + size);
        if (piece.size)
            size += (json->in_string ? string_read : structure_read)(json, *piece.data,
                                                                     decoder->unwrapped + size);
    }
    return (Bytes){decoder->unwrapped, size};
}
