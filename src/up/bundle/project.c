/* The project's own files. Those that name packages and indexes lose their secrets. */
#include <string.h>

#include "base/file.h"
#include "spec/node.h"
#include "spec/redact.h"
#include "up/bundle/packer.h"
#include "up/source_files.h"

enum {
    GIT_SECONDS = 60,
    MAX_NAMED = 5,
};

const char *project_relative(const Packer *packer, const char *source)
{
    Arena *arena = packer->ctx->arena;
    const Project *project = &packer->inputs->project;
    const char *path = source_path(arena, project, source);
    if (!source || !path || *source == '/' || text_after(source, "file://"))
        return NULL;
    path = path_normalize(arena, path);
    return text_equal(path, project->directory)
               ? "."
               : text_after(path, path_join(arena, project->directory, ""));
}

const char *project_member(Arena *arena, const char *relative)
{
    return text_format(arena, BUNDLE_PROJECT "%s", path_normalize(arena, relative));
}

/* Returns whether the file has lost anything. */
static bool redaction_report(const Packer *packer, const char *path, const char *text,
                             const char *public)
{
    if (text_equal(public, text))
        return false;
    report(packer->ctx, EVENT_NOTICE, "the passwords and tokens in %s are left out of the bundle",
           text_or(text_after(path,
                              path_join(packer->ctx->arena, packer->inputs->project.directory, "")),
                   path));
    return true;
}

/* Adds a file that the spec is read from, unless it lies outside the project. */
static bool input_pack(Packer *packer, const char *path)
{
    Context *ctx = packer->ctx;
    const char *directory = path_join(ctx->arena, packer->inputs->project.directory, ""),
               *relative = project_relative(
                   packer, path ? text_or(text_after(path, directory), path) : NULL);
    if (!relative || !path_is_regular(path) ||
        map_get(&packer->names, project_member(ctx->arena, relative)))
        return true;
    const char *text = file_read_input(ctx, path, SPEC_SIZE_LIMIT);
    if (!text)
        return false;
    const char *public = spec_text_redact(ctx->arena, path, text);
    if (redaction_report(packer, relative, text, public))
        return packer_add_text(packer, project_member(ctx->arena, relative), public);
    packer_add(packer, (BundleFile){project_member(ctx->arena, relative), path});
    return true;
}

/* The target falls back on the merged spec if these files turn out not to be all that it reads. */
static bool from_pack(Packer *packer)
{
    const Spec *spec = &packer->inputs->shared;
    const Requirements lists[] = {spec->packages, spec->constraints};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        array_each (line, lists[i])
            if (!input_pack(packer, line->where.file))
                return false;
    const char *flat = spec_text_redact(packer->ctx->arena, BUNDLE_FLAT_SPEC, packer->inputs->flat);
    return input_pack(packer, spec->from.value) && packer_add_text(packer, BUNDLE_FLAT_SPEC, flat);
}

bool project_pack(Packer *packer, const char *lock_text)
{
    const Inputs *inputs = packer->inputs;
    if (!packer_add_text(packer, BUNDLE_PROJECT "/dodai.lock", lock_text))
        return false;
    if (!inputs->yaml)
        return true;
    const char *public = spec_text_redact(packer->ctx->arena, inputs->project.spec, inputs->yaml);
    redaction_report(packer, inputs->project.spec, inputs->yaml, public);
    return packer_add_text(packer, BUNDLE_PROJECT "/dodai.yaml", public) &&
           (!inputs->spec.from.value || from_pack(packer));
}

/* Returns the paths that git does not ignore, or none outside a repository. */
static Strings git_files(const Context *ctx, const char *directory)
{
    Outcome listed =
        process_run(ctx, &(Command){STRINGS("git", "-c", "core.quotePath=false", "ls-files",
                                            "--cached", "--others", "--exclude-standard"),
                                    .directory = directory, .time_limit = GIT_SECONDS});
    return text_split(ctx->arena, listed.status ? NULL : listed.output, "\n");
}

/* A submodule, or a link to a directory, is one entry for all below it. */
static bool is_listed(Arena *arena, const Map *listed, const char *path)
{
    for (; !text_equal(path, "."); path = path_directory(arena, path))
        if (map_get(listed, path) || map_get(listed, path_join(arena, path, "")))
            return true;
    return false;
}

/* Hidden files, keys and the installers' settings are where logins are kept. */
static bool is_private(Arena *arena, const char *path)
{
    /* The same ending serves certificates, which a package may need. */
    if (text_ends(path, ".pem"))
        return strstr(text_or(file_read_regular(arena, path), ""), "PRIVATE KEY-----");
    return patterns_match(STRINGS(".*", "*.env", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ecdsa*",
                                  "id_ed25519*", "_netrc", "pip.conf", "pip.ini", "uv.toml",
                                  "pdm.toml", "poetry.toml", "auth.toml", "condarc", "credentials",
                                  "credentials.json"),
                          path_name(path));
}

/* A directory that is closed to others keeps them from all that is in it. */
static void privacy_note(Packer *packer, const char *directory, const char *relative)
{
    Arena *arena = packer->ctx->arena;
    for (; !text_equal(relative, "."); relative = path_directory(arena, relative))
        packer->most_private =
            path_more_private(packer->most_private, path_join(arena, directory, relative));
}

Strings directory_files(Packer *packer, const char *directory)
{
    Arena *arena = packer->ctx->arena;
    const char *prefix = path_join(arena, directory, ""),
               *inside = path_join(arena, text_or(path_real(arena, directory), directory), "");
    Strings files = {0}, outside = {0}, known = git_files(packer->ctx, directory),
            all = source_files_at(arena, directory), metadata = source_metadata(arena, directory);
    Map listed = {0};
    array_each (path, known)
        map_add(arena, &listed, *path);
    array_each (path, all) {
        const char *relative = text_after(*path, prefix),
                   *real = text_or(path_real(arena, *path), "");
        if ((is_private(arena, *path) && !strings_contain(metadata, real)) ||
            (known.count ? !is_listed(arena, &listed, relative)
                         : patterns_match(STRINGS("build/*", "dist/*"), relative)) ||
            text_after(real, packer->workspace->scratch) ||
            (text_ends(real, ".tar") && path_is_bundle(real)) || text_equal(real, packer->output))
            continue;
        array_push(arena, text_after(real, inside) ? &files : &outside, relative);
    }
    array_each (relative, files)
        privacy_note(packer, directory, *relative);
    if (outside.count)
        report(packer->ctx, EVENT_WARNING,
               "the bundle leaves out what links lead to outside %s: %s", directory,
               strings_brief(arena, outside, MAX_NAMED));
    return files;
}

static bool names_indexes(const char *path)
{
    return patterns_match(STRINGS("dodai.yaml", "pyproject.toml", "pixi.toml", "setup.cfg",
                                  "tox.ini", "*requirements*.txt", "*requirements*.in",
                                  "constraints*.txt", "env*.y*ml", "conda*.y*ml", "*.lock",
                                  "pylock*.toml", "Pipfile*"),
                          path_name(path)) ||
           text_matches(path, "*requirements/*.txt");
}

/* A requirements file may have any name, but so may a package's data, which must stay as it is. */
static bool has_pip_addresses(const char *path)
{
    if (!patterns_match(STRINGS("*.txt", "*.in"), path))
        return false;
    Arena scratch = {0};
    bool has_any = false;
    Strings lines =
        text_split(&scratch, file_try_read_input(&scratch, path, SPEC_SIZE_LIMIT), "\n");
    array_each (line, lines)
        has_any |= patterns_match(STRINGS("-*://*", "git+*://*", "* @ *://*"), *line);
    arena_free(&scratch);
    return has_any;
}

const char *file_redact(const Packer *packer, const char *path)
{
    Arena *arena = packer->ctx->arena;
    const char *text = names_indexes(path) || has_pip_addresses(path)
                           ? file_try_read_input(arena, path, FOREIGN_SIZE_LIMIT)
                           : NULL;
    if (!text)
        return NULL;
    const char *public = spec_text_redact(arena, path, text);
    return redaction_report(packer, path, text, public) ? public : NULL;
}

static bool file_pack(Packer *packer, const char *relative)
{
    Arena *arena = packer->ctx->arena;
    BundleFile file = {project_member(arena, relative),
                       path_join(arena, packer->inputs->project.directory, relative)};
    if (map_get(&packer->names, file.name))
        return true;
    const char *public = file_redact(packer, file.path);
    if (public)
        return packer_add_text(packer, file.name, public);
    packer_add(packer, file);
    return true;
}

bool project_source_pack(Packer *packer, const char *relative)
{
    Arena *arena = packer->ctx->arena;
    const char *path = path_join(arena, packer->inputs->project.directory, relative);
    privacy_note(packer, packer->inputs->project.directory, relative);
    if (!path_is_directory(path))
        return file_pack(packer, relative);
    Strings files = directory_files(packer, path_normalize(arena, path));
    array_each (file, files)
        if (!file_pack(packer, path_normalize(arena, path_join(arena, relative, *file)) + 1))
            return false;
    return true;
}
