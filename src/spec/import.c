/* Other tools' files choose a build through an index or through pins. A spec says it outright. */
#include "spec/import.h"

#include <string.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/user_file.h"
#include "catalog/index.h"
#include "catalog/release.h"
#include "catalog/system.h"

void import_note(const SpecReader *reader, Location where, const char *format, ...)
{
    Arena *arena = reader->ctx->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *text = message_vformat(arena, format, arguments);
    va_end(arguments);
    const char *line = where.line ? text_format(arena, ":%zu", where.line) : "";
    array_push(arena, &reader->spec->notes,
               text_format(arena, "%s%s: %s", where.file, line, secrets_hide(arena, text)));
}

bool import_count(const SpecReader *reader, Location where)
{
    enum {
        MAX_REQUIREMENTS = 10000
    };
    return ++reader->import->requirements <= MAX_REQUIREMENTS ||
           fail_at(reader->ctx, where, "more requirements than the limit of %d", MAX_REQUIREMENTS);
}

const char *import_text(const SpecReader *reader, const char *path)
{
    /* A file may be kept from others because it holds a password. */
    reader->spec->most_private_file = path_more_private(reader->spec->most_private_file, path);
    const Import *import = reader->import;
    return import->text && text_equal(path, import->path)
               ? import->text
               : file_read_input(reader->ctx, path, SPEC_SIZE_LIMIT);
}

const char *import_path(Arena *arena, const char *directory, const char *path)
{
    if (strstr(path, "://") || text_after(path, "file:") || text_after(path, "git+") ||
        text_after(path, "${"))
        return path;
    if (directory && !text_equal(directory, "."))
        path = text_equal(path, ".")
                   ? directory
                   : path_join(arena, directory, text_or(text_after(path, "./"), path));
    return *path == '/' || *path == '.' ? path : text_format(arena, "./%s", path);
}

static bool count_check(const SpecReader *reader, size_t count, Location where)
{
    enum {
        MAX_INDEXES = 32
    };
    return count <= MAX_INDEXES ||
           fail_at(reader->ctx, where, "more indexes than the limit of %d", MAX_INDEXES);
}

static bool index_keep(const SpecReader *reader, const char *key, const char *address,
                       Location where)
{
    Arena *arena = reader->ctx->arena;
    Pairs *indexes = &reader->spec->indexes;
    bool replaces = text_equal(key, "default");
    const char *entry = text_format(arena, "%s %s", key, address);
    if ((!map_add(arena, &reader->import->indexes, entry) && !replaces) ||
        text_equal(pairs_get(*indexes, key), NO_INDEX))
        return true;
    Strings addresses = text_split(arena, replaces ? NULL : pairs_get(*indexes, key), " ");
    strings_add_once(arena, &addresses, text_replace(arena, address, " ", "%20"));
    pairs_set(arena, indexes, key, strings_join(arena, addresses, " "));
    return count_check(reader, addresses.count, where);
}

bool import_index(const SpecReader *reader, const char *key, const char *address, Location where)
{
    if (!*address || strlen(address) > REQUIREMENT_LENGTH_LIMIT)
        return fail_at(reader->ctx, where, "an index needs an address");
    array_each (vendor, reader->import->vendors)
        if (text_equal(vendor->address, address))
            return true;
    if (!index_is_vendors(reader->catalog, address))
        return index_keep(reader, key, address, where);
    array_push(reader->ctx->arena, &reader->import->vendors, (VendorIndex){key, address, where});
    return count_check(reader, reader->import->vendors.count, where);
}

void import_tie(const SpecReader *reader, const char *name, const char *address, bool is_links,
                Requirement *requirement)
{
    Arena *arena = reader->ctx->arena;
    name = package_name_normal(arena, text_made_of(name, "-_.") ? name : "private");
    address = text_format(arena, "%s%s", is_links ? INDEX_OF_LINKS : "",
                          text_replace(arena, address, " ", "%20"));
    Strings fixed = index_names(arena, reader->catalog);
    while (strings_contain(fixed, name) ||
           !text_equal(text_or(pairs_get(reader->spec->indexes, name), address), address))
        name = text_format(arena, "%s-index", name);
    pairs_set(arena, &reader->spec->indexes, name, address);
    requirement->index = name;
}

bool import_suits_cuda(const SpecReader *reader, const char *series)
{
    Range wanted = range_of(reader->ctx->arena, series);
    array_each (package, reader->spec->packages) {
        const Component *component = catalog_component(reader->catalog, package->name);
        if (!component || component->kind != KIND_FRAMEWORK || package->source)
            continue;
        Releases releases = releases_load(reader->ctx, reader->catalog, component, "x86_64",
                                          spec_installer(reader->spec), package->provider);
        bool found = false;
        array_each (release, releases)
            array_each (cuda, reader->catalog->cudas)
                found |= release_uses_cuda(release) &&
                         range_admits(&package->range, &release->version, release->build) &&
                         range_admits(&release->cuda, &cuda->version, NULL) &&
                         range_meets_series(&wanted, &cuda->version);
        if (!found)
            return false;
    }
    return true;
}

const char *import_vendor_build(Arena *arena, const char *address)
{
    Strings parts = text_split(arena, address, "/");
    array_each (part, parts) {
        const char *digits = text_or(text_after(*part, "cu"), "");
        if (text_equal(*part, "cpu") ||
            (strlen(digits) >= 2 && !digits[strspn(digits, "0123456789")]))
            return *part;
    }
    return NULL;
}

/* Returns "cpu", or "11.8" for an address with /cu118 in it, or NULL if it names no build. */
static const char *vendor_series(Arena *arena, const char *address)
{
    const char *build = import_vendor_build(arena, address),
               *digits = build ? text_after(build, "cu") : NULL;
    int major = digits ? (int)strlen(digits) - 1 : 0;
    return digits ? text_format(arena, "%.*s.%s", major, digits, digits + major) : build;
}

/* Whether a component (or, without `of_component`, another package) has a pin such as +cu118. */
static bool has_label(const SpecReader *reader, bool of_component)
{
    array_each (package, reader->spec->packages)
        if (range_build(&package->range) &&
            (catalog_component(reader->catalog, package->name) != NULL) == of_component)
            return true;
    return false;
}

static bool cuda_add(const SpecReader *reader, Requirements *list, const char *series,
                     Location where)
{
    return reader_add(reader, list,
                      (Requirement){"cuda", "cuda", .range = range_of(reader->ctx->arena, series),
                                    .where = where});
}

/* Ties only the labelled packages to a vendor's index, since it has old copies of common
 * packages. */
static void labelled_tie(const SpecReader *reader, const VendorIndex *vendor)
{
    array_each (package, reader->spec->packages) {
        const char *label = range_build(&package->range);
        if (label && !catalog_component(reader->catalog, package->name) && !package->index &&
            (strstr(vendor->address, label) || vendor == array_last(reader->import->vendors)))
            import_tie(reader, label, vendor->address, text_equal(vendor->key, "links"), package);
    }
}

static bool vendor_indexes_apply(const SpecReader *reader)
{
    Arena *arena = reader->ctx->arena;
    Strings builds = {0};
    array_each (vendor, reader->import->vendors)
        if (vendor_series(arena, vendor->address))
            strings_add_once(arena, &builds, vendor_series(arena, vendor->address));

    bool decides = builds.count == 1 && !has_label(reader, true);
    array_each (vendor, reader->import->vendors) {
        const char *build = decides ? vendor_series(arena, vendor->address) : NULL;
        const char *outcome = "is left out; dodai chooses the builds, among stable releases for "
                              "NVIDIA's GPUs and the CPU";
        if (text_equal(build, "cpu")) {
            reader->spec->target.gpu = (Setting){"none", vendor->where};
            outcome = "is read as `gpu: none`";
        } else if (build &&
                   (text_equal(vendor->key, "default") || import_suits_cuda(reader, build))) {
            if (!cuda_add(reader, &reader->spec->packages, build, vendor->where))
                return false;
            outcome = text_format(arena, "is read as `cuda: %s`", build);
        }
        /* dodai goes to a vendor only for the catalog's components. */
        if (!has_label(reader, false))
            import_note(reader, vendor->where, "%s %s", vendor->address, outcome);
        else
            labelled_tie(reader, vendor);
    }
    return true;
}

/* `pip freeze` pins the wheel of CUDA's runtime, which no other build of a framework accepts. */
static bool cuda_runtime_pin_apply(const SpecReader *reader)
{
    Context *ctx = reader->ctx;
    const Requirement *found = NULL;
    array_each (package, reader->spec->packages) {
        const Version *pin = range_pin(&package->range);
        if (!pin || !strstr(package->name, "cuda"))
            continue;
        SystemPackages wheel =
            system_packages_find(ctx, "cuda", "wheel", pin->text, pin->text, (Pairs){0});
        if (!strings_contain(wheel.installs, package->name))
            continue;
        if (found)
            return true;
        found = package;
    }
    const char *series = found ? version_prefix(ctx->arena, range_pin(&found->range), 2) : NULL;
    if (!found || requirements_find(reader->spec->packages, "cuda") ||
        !import_suits_cuda(reader, series))
        return true;
    import_note(reader, found->where, "%s holds CUDA at %s", found->name, series);
    return cuda_add(reader, &reader->spec->constraints, series, found->where);
}

bool import_finish(const SpecReader *reader)
{
    Location file = {reader->import->path};
    if (reader->spec->packages.count == 0)
        import_note(reader, file, "it names no packages");
    return vendor_indexes_apply(reader) && cuda_runtime_pin_apply(reader);
}
