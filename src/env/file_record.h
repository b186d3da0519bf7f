/* Records what each file of an environment should contain, and checks that it still does. The
 * contents decide. What stat() says only saves reading an untouched file again. */
#pragma once

#include <stdint.h>

#include "base/context.h"
#include "base/json.h"

enum {
    /* A file of at most so many bytes is read again whenever it gains or loses a hard link. */
    SMALL_FILE = 128 << 10
};

typedef struct {
    uint64_t inode; /* 0 until the file has been seen */
    uint64_t size, links;
    uint64_t modified, changed; /* nanoseconds */
} FileState;

typedef enum {
    FILE_INTACT,
    FILE_EDITED,
    FILE_EMPTIED,
    FILE_GONE,
} FileCondition;

typedef struct {
    const char *path;   /* relative to the environment */
    const char *sha256; /* if NULL, the check takes the file's current hash */
    bool is_link;       /* the hash is then that of the link's target path */
    FileState state;    /* its state when it last had that hash */
    /* None of these is stored: */
    const char *other_sha256; /* a second acceptable hash */
    bool accepts_any;         /* any contents are acceptable */
    FileCondition condition;
    bool was_read;
} FileRecord;

typedef ARRAY(FileRecord) FileRecords;

/* The hash of a record that no file can satisfy. */
#define UNMATCHED_HASH "no file has this hash"

/* Sets each record's condition, and the state of the intact ones. Returns how many are not
 * intact. */
size_t file_records_check(Arena *arena, const char *env, FileRecords records);
/* Returns a text such as "edited lib/a.py; deleted lib/b.py", or NULL if all are intact. */
const char *file_records_describe(Arena *arena, FileRecords records);
/* Returns the files and links of the environment that are not among `records`. It ignores caches
 * and dodai's own bookkeeping. */
FileRecords files_unrecorded(Arena *arena, const char *env, FileRecords records);

/* Returns false if the file is missing or incomplete. */
bool file_records_load(Arena *arena, const char *path, FileRecords *records);
/* Whether that file is whole, and stat() shows all its files as they were. This is the usual case,
 * and needs no memory and no serial pass. If it is false, the files may still be intact. */
bool file_records_are_untouched(Arena *arena, const char *env, const char *path);
/* Saves the intact records, without waiting for the disk. */
bool file_records_save(Context *ctx, const char *path, FileRecords records);
/* The file in which a generation keeps its records. */
#define FILE_RECORDS "dodai/files"

/* listing.c: these return the files that an installer has listed, with any hashes. A wheel's also
 * have their `size`. If a package's list is missing or empty, one unsatisfiable record stands for
 * it. */
FileRecords files_of_wheel(Arena *arena, const char *env, const char *dist_info);
FileRecords files_of_conda_package(Arena *arena, const char *env, const char *record);
/* Returns the directory in which conda has unpacked the package of a parsed record, or "". */
const char *conda_unpacked_directory(const json_t *package);
/* Parses a line of a RECORD in place. The path stays as written, and is "" for a malformed line. */
FileRecord wheel_row_read(Arena *arena, char *line);
/* Like wheel_row_read(), but leaves the hash in base64, since decoding it costs most. */
FileRecord wheel_row_split(Arena *arena, char *line);
FileRecords files_listed(Arena *arena, const char *env);
/* Whether the path is a cache, which ordinary use of the environment would write again. */
bool file_is_cache(const char *path);
/* Whether it is a file that no package lists but every environment has, such as pyvenv.cfg. */
bool file_is_scaffolding(const FileRecord *record);
