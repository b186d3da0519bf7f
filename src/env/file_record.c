#include "env/file_record.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/map.h"
#include "base/mapping.h"
#include "base/threads.h"
#include "base/walk.h"
#include "env/activation.h"
#include "env/inventory.h"

/* A line is `f` or `l`, the hash, the five numbers of FileState in hexadecimal, and the path. The
 * last line has the number of those lines, and the checksum of all that precedes it. */
#define HEADER "dodai files 2\n"
#define FOOTER "end "

enum {
    BATCH = 128,
    SLICE_SIZE = 32 << 10,
    NANOSECONDS = 1000000000,
};

static FileState state_of(const struct stat *status)
{
    return (FileState){
        status->st_ino, (uint64_t)status->st_size, status->st_nlink,
        (uint64_t)status->st_mtim.tv_sec * NANOSECONDS + (uint64_t)status->st_mtim.tv_nsec,
        (uint64_t)status->st_ctim.tv_sec * NANOSECONDS + (uint64_t)status->st_ctim.tv_nsec};
}

/* A program can set the mtime back, but not the ctime. The ctime also changes whenever an installer
 * hard-links the file into another environment, which must not cause gigabytes to be read again. */
static bool is_untouched(FileState was, FileState now)
{
    return was.inode == now.inode && was.size == now.size && was.modified == now.modified &&
           (was.changed == now.changed || (now.size > SMALL_FILE && was.links != now.links));
}

static const char *contents_digest(Arena *arena, int directory, const char *name, bool is_link)
{
    if (is_link) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(directory, name, target, sizeof target - 1);
        return length < 0 ? NULL : digest_text(arena, text_copy(arena, target, (size_t)length));
    }
    int file = openat(directory, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    const char *digest = digest_stream(arena, file);
    close(file);
    return digest;
}

static FileCondition record_check(Arena *arena, int directory, FileRecord *record)
{
    const char *name = path_name(record->path);
    struct stat status;
    if (fstatat(directory, name, &status, record->is_link ? AT_SYMLINK_NOFOLLOW : 0) != 0)
        return FILE_GONE;
    if (!(record->is_link ? S_ISLNK(status.st_mode) : S_ISREG(status.st_mode)))
        return FILE_EDITED;
    FileState now = state_of(&status);
    if (!is_untouched(record->state, now)) {
        const char *digest = contents_digest(arena, directory, name, record->is_link);
        if (!digest ||
            (record->sha256 && !record->accepts_any && !text_equal(digest, record->sha256) &&
             !text_equal(digest, record->other_sha256)))
            return now.size ? FILE_EDITED : FILE_EMPTIED;
        record->sha256 = digest;
        record->was_read = true;
    }
    record->state = now;
    return FILE_INTACT;
}

typedef struct {
    int top;
    FileRecords records;
} RecordCheck;

/* Neighbouring records mostly share a directory, which is opened once to save path lookups. */
typedef struct {
    int top, descriptor;
    size_t length;
    char path[PATH_MAX];
} OpenDirectory;

static void directory_close(const OpenDirectory *directory)
{
    if (directory->descriptor >= 0)
        close(directory->descriptor);
}

/* Returns a descriptor of the directory that holds `path`, or -1. */
static int directory_enter(OpenDirectory *directory, const char *path)
{
    size_t length = (size_t)(path_name(path) - path);
    if (length >= sizeof directory->path)
        return -1;
    if (length != directory->length || memcmp(directory->path, path, length) != 0) {
        memcpy(directory->path, path, directory->length = length);
        directory->path[length] = '\0';
        directory_close(directory);
        directory->descriptor =
            openat(directory->top, text_or(directory->path, "."), O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return directory->descriptor;
}

static void batch_check(Arena *arena, void *shared, size_t index)
{
    const RecordCheck *check = shared;
    OpenDirectory directory = {check->top, -1, SIZE_MAX};
    for (size_t i = index * BATCH; i < (index + 1) * BATCH && i < check->records.count; i++) {
        FileRecord *record = &check->records.items[i];
        record->condition = record_check(arena, directory_enter(&directory, record->path), record);
    }
    directory_close(&directory);
}

/* If two packages list one path, matching either record is enough. Returns how many records are
 * still not intact. */
static size_t overwritten_accept(Arena *arena, FileRecords records)
{
    Map intact = {0};
    size_t count = 0;
    array_each (record, records)
        if (record->condition == FILE_INTACT)
            *map_slot(arena, &intact, record->path) = record;
    array_each (record, records) {
        const FileRecord *twin = record->condition ? map_get(&intact, record->path) : NULL;
        if (twin)
            *record = *twin;
        count += record->condition != FILE_INTACT;
    }
    return count;
}

size_t file_records_check(Arena *arena, const char *env, FileRecords records)
{
    RecordCheck check = {open(env, O_PATH | O_DIRECTORY | O_CLOEXEC), records};
    thread_pool_for_each(&(ThreadPool){arena}, (records.count + BATCH - 1) / BATCH, batch_check,
                         &check);
    close(check.top);
    array_each (record, records)
        if (record->condition != FILE_INTACT)
            return overwritten_accept(arena, records);
    return 0;
}

const char *file_records_describe(Arena *arena, FileRecords records)
{
    enum {
        MAX_NAMED = 3
    };
    static const char *const verbs[] = {
        [FILE_EDITED] = "edited", [FILE_EMPTIED] = "emptied", [FILE_GONE] = "deleted"};
    Strings phrases = {0};
    for (FileCondition condition = FILE_EDITED; condition <= FILE_GONE; condition++) {
        Strings paths = {0};
        array_each (record, records)
            if (record->condition == condition)
                array_push(arena, &paths,
                           text_or(text_between(arena, record->path, "/site-packages/", ""),
                                   record->path));
        if (paths.count)
            array_push(arena, &phrases,
                       text_format(arena, "%s %s", verbs[condition],
                                   strings_brief(arena, paths, MAX_NAMED)));
    }
    return phrases.count ? strings_join(arena, phrases, "; ") : NULL;
}

typedef struct {
    bool is_spack;
    Map recorded;
} UnrecordedSearch;

/* Whether a file is one that dodai or an installer keeps in an environment for its own use. */
static bool is_bookkeeping(const UnrecordedSearch *search, const char *directory, const char *name)
{
    if (!*directory)
        return text_equal(name, ".lock");
    if (text_equal(directory, "dodai/"))
        return patterns_match(STRINGS("dodai.yaml", "dodai.lock", "generation.json", "in-use",
                                      "from.*", "proofs.json", ".zshrc", "files",
                                      "files.[0-9]*[0-9]", ".*.dodai-new"),
                              name);
    if (text_equal(directory, "dodai/fish/vendor_conf.d/"))
        return text_equal(name, "dodai.fish");
    if (text_equal(directory, UNDO_DIRECTORY "/"))
        return strings_contain(STRINGS("open", "done", "trash"), name);
    return search->is_spack && strings_contain(STRINGS("spack/", "spack/compiler/"), directory) &&
           strings_contain(
               STRINGS("spack.yaml", "spack.lock", ".spack-env", "activate.sh", "variables.json"),
               name);
}

static void directory_search(Arena *arena, void *shared, Visit *visit)
{
    const UnrecordedSearch *search = shared;
    FileRecords *unrecorded = visit->found = arena_new(arena, FileRecords, 1);
    size_t stem = strlen(visit->path);
    /* An unreadable directory may hold the user's files. */
    if (visit->descriptor < 0)
        array_push(arena, unrecorded,
                   (FileRecord){stem ? text_copy(arena, visit->path, stem - 1) : "."});
    Buffer path = {arena};
    buffer_add(&path, visit->path);
    for (DirectoryEntry entry; visit_next(visit, &entry);) {
        if (is_bookkeeping(search, visit->path, entry.name))
            continue;
        path.length = stem;
        buffer_add(&path, entry.name);
        if (S_ISDIR(entry.type))
            visit_descend(arena, visit, entry.name);
        else if (!map_get(&search->recorded, path.bytes) && !file_is_cache(path.bytes))
            array_push(arena, unrecorded,
                       (FileRecord){text_copy(arena, path.bytes, path.length),
                                    .is_link = S_ISLNK(entry.type)});
    }
}

FileRecords files_unrecorded(Arena *arena, const char *env, FileRecords records)
{
    UnrecordedSearch search = {path_exists(path_join(arena, env, ACTIVATION_FILE))};
    array_each (record, records)
        *map_slot(arena, &search.recorded, record->path) = record;
    FileRecords found = {0};
    Visits visits = tree_walk(arena, env, directory_search, &search);
    array_each (visit, visits) {
        const FileRecords *unrecorded = visit->found;
        array_each (record, *unrecorded)
            array_push(arena, &found, *record);
    }
    return found;
}

/* These two functions handle a hundred thousand numbers, for which libc's take ten times as
 * long. */
static const char *number_read(const char *at, uint64_t *number)
{
    for (*number = 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
        *number = *number << 4 | (uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    return *at == ' ' ? at + 1 : NULL;
}

static void number_write(Buffer *text, uint64_t number)
{
    char digits[2 * sizeof number + 1], *at = digits + sizeof digits;
    *--at = ' ';
    do
        *--at = "0123456789abcdef"[number & 0xf];
    while (number >>= 4);
    buffer_append(text, at, (size_t)(digits + sizeof digits - at));
}

/* The checksum guards only against accidents. SHA-256 would add milliseconds to each `up`. */
static uint64_t checksum_of(const char *bytes, size_t size)
{
    const uint64_t multiplier = 0x9e3779b97f4a7c15;
    uint64_t sum = size, word;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        sum = ((sum << 29 | sum >> 35) ^ word) * multiplier;
    }
    for (; at < size; at++)
        sum = (sum ^ (unsigned char)bytes[at]) * multiplier;
    return sum;
}

/* Reads the number of records. Returns false if the checksum does not match. */
static bool footer_read(const char *text, size_t size, uint64_t *count)
{
    uint64_t checksum;
    const char *footer = memrchr(text, '\n', size - 1);
    if (!footer || !text_after(++footer, FOOTER))
        return false;
    const char *at = number_read(footer + strlen(FOOTER), count);
    return at && number_read(at, &checksum) && *count < size / DIGEST_DIGITS + 1 &&
           checksum == checksum_of(text, (size_t)(at - text));
}

/* Parses a line in place, so that the record's strings point into it. */
static bool line_read(char *line, const char *end, FileRecord *record)
{
    FileState *state = &record->state;
    uint64_t *numbers[] = {&state->inode, &state->size, &state->links, &state->modified,
                           &state->changed};
    if (end - line < 2 + DIGEST_DIGITS + 1)
        return false;
    record->is_link = *line == 'l';
    record->sha256 = line + 2;
    line[2 + DIGEST_DIGITS] = '\0';
    const char *at = line + 2 + DIGEST_DIGITS + 1;
    for (size_t i = 0; at && i < COUNT_OF(numbers); i++)
        at = number_read(at, numbers[i]);
    record->path = at;
    /* `gc` moves files by these paths. */
    return at && *at && *at != '/' && !bytes_contain((Bytes){at, (size_t)(end - at)}, "../");
}

bool file_records_load(Arena *arena, const char *path, FileRecords *records)
{
    enum {
        LIMIT = 1 << 30
    };
    size_t size;
    uint64_t count;
    char *text = path_is_regular(path) ? file_read_bytes(arena, path, LIMIT, &size) : NULL;
    *records = (FileRecords){0};
    if (!text || !text_after(text, HEADER) || !footer_read(text, size, &count))
        return false;
    *records = (FileRecords){arena_new(arena, FileRecord, count), 0, count};
    for (char *line = text + strlen(HEADER), *end; records->count < count; line = end + 1) {
        if (!(end = strchr(line, '\n')))
            return false;
        *end = '\0';
        if (!line_read(line, end, &records->items[records->count++]))
            return false;
    }
    return true;
}

typedef struct {
    int top;
    Bytes text;
    atomic_bool is_touched;
} Glance;

static bool line_is_untouched(OpenDirectory *directory, Bytes text)
{
    char line[PATH_MAX];
    FileRecord record;
    struct stat status;
    if (text.size >= sizeof line)
        return false;
    memcpy(line, text.data, text.size);
    line[text.size] = '\0';
    return line_read(line, line + text.size, &record) &&
           fstatat(directory_enter(directory, record.path), path_name(record.path), &status,
                   record.is_link ? AT_SYMLINK_NOFOLLOW : 0) == 0 &&
           is_untouched(record.state, state_of(&status));
}

/* Takes the lines whose preceding newline lies in the slice, and so never the header. */
static void slice_glance(Arena *arena, void *shared, size_t index)
{
    (void)arena;
    Glance *glance = shared;
    OpenDirectory directory = {glance->top, -1, SIZE_MAX};
    Bytes rest = bytes_from(glance->text, index * SLICE_SIZE);
    size_t beyond = bytes_from(rest, SLICE_SIZE).size;
    if (index == 0 && !footer_read(glance->text.data, glance->text.size, &(uint64_t){0}))
        glance->is_touched = true;
    bytes_cut(&rest, '\n');
    while (rest.size && rest.size >= beyond && !glance->is_touched) {
        Bytes line = bytes_cut(&rest, '\n');
        if (rest.size && !line_is_untouched(&directory, line))
            glance->is_touched = true;
    }
    directory_close(&directory);
}

bool file_records_are_untouched(Arena *arena, const char *env, const char *path)
{
    Mapping file = mapping_open(path);
    Glance glance = {open(env, O_PATH | O_DIRECTORY | O_CLOEXEC), file.bytes};
    bool is_record =
        bytes_start(file.bytes, HEADER) && file.bytes.data[file.bytes.size - 1] == '\n';
    if (is_record)
        thread_pool_for_each(&(ThreadPool){arena}, file.bytes.size / SLICE_SIZE + 1, slice_glance,
                             &glance);
    close(glance.top);
    mapping_close(&file);
    return is_record && !glance.is_touched;
}

bool file_records_save(Context *ctx, const char *path, FileRecords records)
{
    Arena scratch = {0};
    Buffer text = {&scratch};
    uint64_t count = 0;
    buffer_add(&text, HEADER);
    array_each (record, records) {
        const FileState *state = &record->state;
        const uint64_t numbers[] = {state->inode, state->size, state->links, state->modified,
                                    state->changed};
        if (record->condition != FILE_INTACT || !record->sha256 || strchr(record->path, '\n') ||
            strstr(record->path, "../"))
            continue;
        buffer_add(&text, record->is_link ? "l " : "f ");
        buffer_add(&text, record->sha256);
        buffer_add(&text, " ");
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            number_write(&text, numbers[i]);
        buffer_add(&text, record->path);
        buffer_add(&text, "\n");
        count++;
    }
    buffer_add(&text, FOOTER);
    number_write(&text, count);
    number_write(&text, checksum_of(text.bytes, text.length));
    buffer_add(&text, "\n");
    StagedFile staged = {text_format(ctx->arena, "%s.%d", path, getpid()), path};
    bool is_saved = directory_create(ctx, path_directory(ctx->arena, path)) &&
                    file_write(ctx, staged.temporary, buffer_text(&text)) &&
                    file_commit(ctx, &staged);
    file_discard(&staged);
    arena_free(&scratch);
    return is_saved;
}
