#include "model/requirement.h"

#include <ctype.h>
#include <string.h>

#include "base/address.h"
#include "base/file.h"
#include "model/spack.h"

const char *package_name_normal(Arena *arena, const char *name)
{
    char *normal = text_lower(arena, name), *end = normal;
    for (const char *at = normal; *at; at++) {
        if (!strchr("-_.", *at))
            *end++ = *at;
        else if (end == normal || end[-1] != '-')
            *end++ = '-';
    }
    *end = '\0';
    return normal;
}

Requirement requirement_named(const char *name)
{
    return (Requirement){name, name, .range = {""}};
}

Requirement requirement_bounded(Arena *arena, const char *name, const char *relation,
                                const char *version)
{
    Requirement requirement = requirement_named(name);
    requirement.range = range_of(arena, text_format(arena, "%s%s", relation, version));
    return requirement;
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' ||
           (length > 0 && (text[length] == '-' || text[length] == '.')))
        length++;
    return length;
}

static void name_set(Arena *arena, Requirement *requirement, const char *text)
{
    requirement->spelled = text_lower(arena, text_copy(arena, text, name_length(text)));
    requirement->name = package_name_normal(arena, requirement->spelled);
}

bool requirement_is_location(const char *text)
{
    const char *after_name = text + name_length(text);
    return *text == '.' || *after_name == '/' || text_after(after_name, "://") ||
           text_after(text, "git+") || text_after(text, "file:") ||
           (text_made_of(text, "-_.+") && (text_ends(text, ".whl") || text_ends(text, ".tar.gz")));
}

bool location_is_local(const char *source)
{
    return text_after(source, "file://") ||
           !(strstr(source, "://") || text_after(source, "git+") || text_after(source, "${"));
}

/* In an address, `;` starts a marker only beside a space. */
static char *marker_cut(char *text)
{
    bool has_address = strstr(text, "://") != NULL;
    for (char *mark = strchr(text, ';'); mark; mark = strchr(mark + 1, ';'))
        if (!has_address || mark[1] == ' ' || (mark > text && mark[-1] == ' ')) {
            *mark = '\0';
            return mark + 1;
        }
    return NULL;
}

/* Cuts conda's build string off `=1.26=py39*` or `1.26 py39*`. */
static char *build_cut(char *versions)
{
    char *number = versions + strspn(versions, "=<>!~ ");
    char *mark = number + strcspn(number, "= ,<>!~|");
    if ((*mark != '=' && *mark != ' ') || !text_made_of(mark + 1, "-_.+*"))
        return NULL;
    *mark = '\0';
    return mark + 1;
}

static bool versions_parse(Context *ctx, char *versions, Requirement *requirement)
{
    if (*versions == '(' && text_ends(versions, ")")) {
        versions[strlen(versions) - 1] = '\0';
        versions++;
    }
    const char *written = text_copy(ctx->arena, versions, strlen(versions));
    requirement->build = build_cut(versions);
    if (text_equal(versions, "=*"))
        versions++;
    if (range_parse(ctx->arena, versions, &requirement->range))
        return true;
    error_set_at(ctx, requirement->where, "`%.80s` is no version or range of versions of %s",
                 written, requirement->spelled);
    return fail_hint(ctx, "write 2.9, ==2.9.1 or \">=2.4,<3\"");
}

/* `rest` starts at the `[`. Returns what follows the `]`. */
static char *extras_parse(Context *ctx, const char *rest, Requirement *requirement)
{
    Arena *arena = ctx->arena;
    const char *close = strchr(rest, ']');
    Strings extras = text_split(arena, text_until(arena, rest + 1, "]"), ",");
    requirement->extras = strings_join(arena, extras, ",");
    if (close && (extras.count == 0 || text_made_of(requirement->extras, "-_.,")))
        return text_trim(arena, close + 1);
    error_set_at(ctx, requirement->where, "`%.80s` is no list of extras of %s, such as [cuda,test]",
                 rest, requirement->spelled);
    return NULL;
}

static bool location_parse(Context *ctx, const char *text, Requirement *requirement)
{
    const char *egg = text_or(text_between(ctx->arena, text, "#egg=", "&"), "");
    requirement->source = requirement_is_location(text) || strchr(text, ':')
                              ? text
                              : text_format(ctx->arena, "./%s", text);
    name_set(ctx->arena, requirement, egg);
    egg += strlen(requirement->spelled);
    return *egg != '[' || extras_parse(ctx, egg, requirement);
}

static bool named_parse(Context *ctx, char *rest, Requirement *requirement)
{
    Arena *arena = ctx->arena;
    name_set(arena, requirement, rest);
    if (!*requirement->name)
        return fail_at(ctx, requirement->where, "`%.80s` does not start with the name of a package",
                       rest);
    const char *variants = strchr(rest, '@') ? NULL : variants_find(rest);
    requirement->variants = variants ? text_trim(arena, variants) : NULL;
    rest[variants ? (size_t)(variants - rest) : strlen(rest)] = '\0';
    rest = text_trim(arena, rest + strlen(requirement->spelled));
    if (*rest == '[' && !(rest = extras_parse(ctx, rest, requirement)))
        return false;
    if (*rest != '@')
        return versions_parse(ctx, rest, requirement);
    requirement->source = text_trim(arena, rest + 1);
    return *requirement->source ||
           fail_at(ctx, requirement->where, "`%s @` needs an address or a path",
                   requirement->spelled);
}

static bool is_ascii(const char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text > '~')
            return false;
    return true;
}

bool requirement_parse(Context *ctx, const char *text, Location where, Requirement *requirement)
{
    Arena *arena = ctx->arena;
    *requirement = (Requirement){.name = "", .spelled = "", .range = {""}, .where = where};
    if (strlen(text) > REQUIREMENT_LENGTH_LIMIT)
        return fail_at(ctx, where, "a requirement is longer than the limit of %d characters",
                       REQUIREMENT_LENGTH_LIMIT);
    char *rest = text_trim(arena, text_replace(arena, text, "\t", " "));
    if (!text_equal(rest, text_printable(arena, rest)) || strchr(rest, '\n'))
        return fail_at(ctx, where, "a requirement cannot hold control characters");
    const char *marker = marker_cut(rest);
    requirement->marker = marker ? text_or(text_trim(arena, marker), NULL) : NULL;
    rest = text_trim(arena, rest);
    requirement->editable = text_after(rest, "-e ") != NULL;
    rest = text_trim(arena, requirement->editable ? rest + strlen("-e ") : rest);

    if (requirement->editable || requirement_is_location(rest))
        return location_parse(ctx, rest, requirement);
    if (named_parse(ctx, rest, requirement))
        return true;
    /* A no-break or full-width space from a web page would look like a plain one in the message. */
    if (!is_ascii(text))
        error_add_hint(
            ctx, "it holds a character outside ASCII, perhaps an invisible one; type it again");
    return false;
}

bool requirement_read(Arena *arena, const char *text, Requirement *requirement)
{
    return requirement_parse(&(Context){arena}, text, (Location){0}, requirement);
}

const char *requirement_for_pip(Arena *arena, const Requirement *requirement)
{
    Buffer line = {arena};
    if (requirement->editable) {
        buffer_format(&line, "-e %s", requirement->source);
    } else if (requirement->source && !*requirement->name) {
        buffer_add(&line, requirement->source);
    } else {
        buffer_add(&line, requirement->name);
        if (!text_empty(requirement->extras))
            buffer_format(&line, "[%s]", requirement->extras);
        if (requirement->source)
            buffer_format(&line, " @ %s", requirement->source);
        else
            buffer_add(&line, requirement->range.text);
    }
    if (!text_empty(requirement->marker))
        buffer_format(&line, " ; %s", requirement->marker);
    return buffer_text(&line);
}

const char *conda_name_in_channel(Arena *arena, const char *name, const char *channel)
{
    return channel ? text_format(arena, "%s::%s", channel, name) : name;
}

const char *requirement_for_conda(Arena *arena, const Requirement *requirement)
{
    const char *versions = requirement->range.text;
    /* conda writes ==2.9.* as 2.9.*, and only then can a build follow. */
    if (text_after(versions, "==") && text_ends(versions, ".*"))
        versions += strlen("==");
    const char *name = conda_name_in_channel(arena, requirement->spelled, requirement->channel);
    if (requirement->build)
        return text_format(arena, "%s %s %s", name, text_or(versions, "*"), requirement->build);
    return text_format(arena, "%s%s%s", name, *versions ? " " : "", versions);
}

bool requirement_same_package(const Requirement *listed, const Requirement *asked)
{
    return *asked->name ? text_equal(listed->name, asked->name)
                        : text_equal(listed->source, asked->source);
}

Requirement *requirements_find(Requirements list, const char *name)
{
    array_each (requirement, list)
        if (text_equal(requirement->name, name))
            return requirement;
    return NULL;
}

static const char *lists_unite(Arena *arena, const char *first, const char *second)
{
    Strings united = text_split(arena, first, ","), more = text_split(arena, second, ",");
    array_each (item, more)
        strings_add_once(arena, &united, *item);
    return strings_join(arena, united, ",");
}

static bool differ(const char *first, const char *second)
{
    return !text_empty(first) && !text_empty(second) && !text_equal(first, second);
}

bool requirements_merge(Context *ctx, Requirement *earlier, const Requirement *later)
{
    enum {
        MAX_MERGED_LENGTH = 256
    };
    const char *range = lists_unite(ctx->arena, earlier->range.text, later->range.text);
    const char *extras = lists_unite(ctx->arena, earlier->extras, later->extras);
    const Version *first = range_pin(&earlier->range), *second = range_pin(&later->range);
    if (differ(earlier->source, later->source) || differ(earlier->build, later->build) ||
        differ(earlier->index, later->index) || differ(earlier->channel, later->channel) ||
        later->variants || later->options.count ||
        (differ(earlier->range.text, later->range.text) && strchr(range, '|')) ||
        (first && second && !range_admits(&earlier->range, second, first->local) &&
         !range_admits(&later->range, first, second->local)) ||
        strlen(range) + strlen(extras) > MAX_MERGED_LENGTH) {
        error_set_at(ctx, later->where, "%s is listed twice, in ways that do not go together",
                     text_or(later->spelled, later->source));
        return earlier->where.file &&
               fail_hint(ctx, "it is also at %s:%zu", earlier->where.file, earlier->where.line);
    }
    if (!text_equal(earlier->range.text, later->range.text))
        earlier->range = range_of(ctx->arena, range);
    earlier->extras = text_or(extras, NULL);
    earlier->source = text_or(earlier->source, later->source);
    earlier->editable |= later->editable;
    earlier->override = later->override ? later->override : earlier->override;
    earlier->skips_import |= later->skips_import;
    earlier->index = text_or(earlier->index, later->index);
    earlier->channel = text_or(earlier->channel, later->channel);
    array_each (hash, later->hashes)
        strings_add_once(ctx->arena, &earlier->hashes, *hash);
    earlier->build = text_or(earlier->build, later->build);
    earlier->provider = later->provider ? later->provider : earlier->provider;
    return true;
}

const char *requirement_build(const Requirement *requirement)
{
    return text_or(requirement->build, range_build(&requirement->range));
}

const char *location_repository(Arena *arena, const char *location, const char **revision)
{
    char *address = text_until(arena, text_or(text_after(location, "git+"), location), "#");
    const char *host = strstr(address, SCHEME_END);
    const char *path = host && !address_variable_path_end(location)
                           ? strchr(host + strlen(SCHEME_END), '/')
                           : address;
    char *mark = path ? strrchr(path, '@') : NULL;
    if (mark)
        *mark = '\0';
    if (revision)
        *revision = mark ? mark + 1 : "HEAD";
    return address;
}

const char *location_at(Arena *arena, const char *location, const char *commit)
{
    return text_format(arena, "git+%s@%s%s", location_repository(arena, location, NULL), commit,
                       location + strcspn(location, "#"));
}

Packing location_packing(Arena *arena, const char *location)
{
    const char *name = path_name(text_until(arena, location, strstr(location, "://") ? "#?" : ""));
    if (text_ends(name, ".zip"))
        return PACKING_ZIP;
    if (patterns_match(STRINGS("*.bz2", "*.tbz", "*.tbz2"), name))
        return PACKING_TAR_BZIP2;
    if (patterns_match(STRINGS("*.xz", "*.txz"), name))
        return PACKING_TAR_XZ;
    return patterns_match(STRINGS("*.tar.*", "*.tgz", "*.tar"), name) ? PACKING_TAR : PACKING_NONE;
}

const char *location_path(Arena *arena, const char *location)
{
    const char *path = text_after(location, "file://");
    return path ? percent_decode(arena, path) : location;
}

const char *requirement_likely_name(Arena *arena, const Requirement *line)
{
    if (*line->name || !line->source)
        return line->name;
    const char *address = text_until(arena, line->source, "?#");
    if (text_after(address, "git+"))
        address = location_repository(arena, address, NULL);
    Strings parts = text_split(arena, address, "/");
    const char *file = parts.count ? *array_last(parts) : "", *end = file + strlen(file);
    if (text_ends(file, ".git"))
        end -= strlen(".git");
    else if (text_ends(file, ".whl") && strchr(file, '-'))
        end = strchr(file, '-');
    else if (location_packing(arena, address) != PACKING_NONE)
        end = strrchr(file, '-') ? strrchr(file, '-') : file + strcspn(file, ".");
    return package_name_normal(arena, text_copy(arena, file, (size_t)(end - file)));
}
