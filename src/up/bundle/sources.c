/* The packages that come from a file, a directory or a repository. uv builds them on the target, so
 * their build backends go along. */
#include <string.h>

#include "base/embedded.h"
#include "base/file.h"
#include "base/secret.h"
#include "install/build/source.h"
#include "install/build/source_tree.h"
#include "install/installer.h"
#include "install/tool.h"
#include "install/uv/run.h"
#include "plan/build_plan.h"
#include "spec/node.h"
#include "spec/pylock.h"
#include "up/bundle/packer.h"
#include "up/source_files.h"

/* PEP 517's defaults, for a source that names none. */
#define DEFAULT_BACKEND "setuptools.build_meta:__legacy__"
#define DEFAULT_BACKEND_REQUIREMENT "setuptools>=40.8.0"

/* A source's build backend, as it runs on this machine. */
typedef struct {
    const Workspace *workspace;
    const char *tree;
    Node system;       /* the table `build-system` */
    const char *tools; /* the directory that it is installed in */
} Backend;

static Backend backend_of(const Packer *packer, const Package *package, const char *root)
{
    Arena *arena = packer->ctx->arena;
    const char *tree = location_subdirectory(arena, package->source, root);
    Node project = {0};
    toml_try_read(arena, path_join(arena, tree, "pyproject.toml"), &project);
    return (Backend){
        packer->workspace, tree, node_child(&project, "build-system"),
        text_format(arena, "%s/backends/%s", packer->workspace->scratch, package->name)};
}

static bool backend_install(const Backend *backend, Strings requirements)
{
    const Workspace *workspace = backend->workspace;
    return directory_create(workspace->ctx, backend->tools) &&
           installer_ops(INSTALLER_UV)->create(workspace, NULL, NULL, NULL) &&
           (!requirements.count || uv_install_into(workspace, backend->tools, requirements,
                                                   (Strings){0}, "install a build backend"));
}

/* Appends the lines of a hook's answer. */
static bool backend_ask(const Backend *backend, const char *hook, Strings *lines)
{
    const Workspace *workspace = backend->workspace;
    Arena *arena = workspace->ctx->arena;
    const char *answer = path_join(arena, backend->tools, "answer.txt"),
               *script = scratch_write(workspace, "backend_hook.py",
                                       embedded_text("python/backend_hook.py"));
    Command ask = {.variables = python_isolated_variables(arena), .directory = backend->tree};
    pairs_set(arena, &ask.variables, "PYTHONPATH", backend->tools);
    strings_add(arena, &ask.arguments, workspace_python(workspace), script, answer, hook,
                text_or(node_text(&backend->system, "build-backend"), DEFAULT_BACKEND));
    strings_add_all(arena, &ask.arguments, node_texts(arena, &backend->system, "backend-path"));
    if (!script || !tool_run(workspace, ask, "run the build backend", &(Outcome){0}))
        return false;
    strings_add_all(arena, lines, text_split(arena, file_read(arena, answer), "\n"));
    return true;
}

/* A backend may ask for more once it runs, as hatchling does for an editable install. */
static bool backend_pack(Packer *packer, const Package *package, const char *root)
{
    Context *ctx = packer->ctx;
    Backend backend = backend_of(packer, package, root);
    Strings requirements = tree_build_requirements(ctx->arena, backend.tree);
    if (!*node_text(&backend.system, "build-backend"))
        strings_add(ctx->arena, &requirements, DEFAULT_BACKEND_REQUIREMENT);
    report(ctx, EVENT_STAGE, "Downloading what builds %s", package->name);
    const char *hook =
        package->editable ? "get_requires_for_build_editable" : "get_requires_for_build_wheel";
    if (!backend_install(&backend, requirements) || !backend_ask(&backend, hook, &requirements)) {
        if (interrupts_pending())
            return false;
        Error error = error_take(ctx);
        report(ctx, EVENT_WARNING,
               "the bundle has only the build tools that %s declares, since its build backend "
               "fails here: %s",
               package->name, error.details.count ? *array_last(error.details) : error.message);
    }
    return requirements_pack(packer, requirements, (Strings){0}) ||
           fail_because(ctx, "cannot get the tools that build %s", package->name);
}

bool archive_backend_pack(Packer *packer, const Package *package, const char *path)
{
    Build build = {{package->name, package->name, .source = path}};
    const char *root = source_fetch(packer->workspace, NULL, &build);
    return root && backend_pack(packer, package, root);
}

/* `words` are those of tar that choose the files. */
static bool tar_run(Packer *packer, const char *name, Strings words)
{
    Arena *arena = packer->ctx->arena;
    BundleFile file = {name, packer_path(packer, name)};
    Command tar = {.variables = PAIRS({"TAR_OPTIONS"})};
    /* What git has noted of a fetch may hold a token. */
    strings_add(arena, &tar.arguments, "tar", "-czf", file.path, "--owner=0", "--group=0",
                "--numeric-owner", "--exclude=FETCH_HEAD", "--exclude=.git/logs",
                "--exclude=.git/modules/*/logs");
    strings_add_all(arena, &tar.arguments, words);
    packer_add(packer, file);
    return tool_run(packer->workspace, tar, "pack a source", &(Outcome){0});
}

bool tree_pack(Packer *packer, const char *name, const char *tree)
{
    return tar_run(packer, name,
                   STRINGS("-C", path_directory(packer->ctx->arena, tree), path_name(tree)));
}

/* A version that a backend derives from git's tags is lost with them. The backends then read it
 * from PKG-INFO, as in a source distribution. Returns that text, or NULL if it is not needed.
 * backend_pack() must have run. */
static const char *version_record(const Packer *packer, const Package *package, const char *root)
{
    Arena *arena = packer->ctx->arena;
    Backend backend = backend_of(packer, package, root);
    Strings versions = {0}, signs = STRINGS("setuptools_scm", "setuptools-scm", "hatch-vcs",
                                            "hatch_vcs", "\"scm\"", "pbr");
    if (path_exists(path_join(arena, backend.tree, "PKG-INFO")) ||
        !tree_has_word(arena, backend.tree, signs))
        return NULL;
    if (text_empty(package->version) &&
        !backend_ask(&backend, "prepare_metadata_for_build_wheel", &versions))
        error_take(packer->ctx); /* any version lets it be built */
    return text_format(arena, "Metadata-Version: 1.0\nName: %s\nVersion: %s\n", package->name,
                       text_or(package->version, versions.count ? versions.items[0] : "0"));
}

/* Packs a tree as a source distribution. `files` are paths from its root; none stands for all. */
static bool distribution_pack(Packer *packer, const Package *package, const char *root,
                              Strings files)
{
    Arena *arena = packer->ctx->arena;
    const Workspace *workspace = packer->workspace;
    const char *top = path_name(root);
    Pairs written = {0};
    Buffer list = {arena};
    array_each (file, files) {
        const char *public = file_redact(packer, path_join(arena, root, *file));
        if (public)
            pairs_set(arena, &written, path_join(arena, top, *file), public);
        else
            buffer_format(&list, "./%s/%s\n", top, *file);
    }
    if (!backend_pack(packer, package, root))
        return false;
    const char *record = version_record(packer, package, root);
    if (record)
        pairs_set(arena, &written,
                  path_join(arena, location_subdirectory(arena, package->source, top), "PKG-INFO"),
                  record);

    const char *listed =
        scratch_write(workspace, "files.txt", files.count ? buffer_text(&list) : top);
    if (!listed)
        return false;
    Strings words = {0};
    strings_add(arena, &words, "--exclude=.git", "-C", path_directory(arena, root), "-T", listed);
    array_each (file, written) {
        if (!scratch_write(workspace, path_join(arena, "written", file->key), file->value))
            return false;
        strings_add(arena, &words, "-C", path_join(arena, workspace->scratch, "written"),
                    path_join(arena, ".", file->key));
    }
    return tar_run(packer,
                   text_format(arena, BUNDLE_SOURCES "/%s/%s.tar.gz", package->name, package->name),
                   words);
}

static bool file_pack(Packer *packer, const Package *package, const char *address)
{
    Arena *arena = packer->ctx->arena;
    const char *file = path_name(percent_decode(arena, text_until(arena, address, "?#")));
    Download download = {text_format(arena, BUNDLE_SOURCES "/%s/%s", package->name, file), address,
                         package->hashes};
    const char *relative = project_relative(packer, package->source);
    if (relative)
        download.name = project_member(arena, relative);
    if (wheel_glibc_minor(file))
        packer_need_glibc(packer, text_format(arena, "2.%u", wheel_glibc_minor(file)));
    return packer_download(packer, (Downloads){&download, 1}) &&
           (text_ends(file, ".whl") || archive_backend_pack(packer, package, download.path));
}

static bool project_directory_pack(Packer *packer, const Package *package, const char *relative)
{
    Arena *arena = packer->ctx->arena;
    const char *root = path_join(arena, packer->inputs->project.directory, relative);
    if (!project_source_pack(packer, relative) || !backend_pack(packer, package, root))
        return false;
    const char *record = version_record(packer, package, root);
    return !record ||
           packer_add_text(packer, project_member(arena, path_join(arena, relative, "PKG-INFO")),
                           record);
}

bool source_pack(Packer *packer, const Package *package)
{
    Arena *arena = packer->ctx->arena;
    const char *path = source_path(arena, &packer->inputs->project, package->source),
               *relative = project_relative(packer, package->source);
    if (text_after(package->source, "git+")) {
        Build build = {{package->name, package->name, .source = package->source}};
        location_repository(arena, package->source, &build.commit);
        const char *root = source_fetch(packer->workspace, NULL, &build);
        return root && distribution_pack(packer, package, root, (Strings){0});
    }
    if (!path)
        return file_pack(packer, package, uv_source_as_written(packer->workspace, package->source));
    packer->most_private = path_more_private(packer->most_private, path);
    if (!path_is_directory(path))
        return file_pack(packer, package, path);
    if (relative)
        return project_directory_pack(packer, package, relative);
    path = path_real(arena, path);
    return distribution_pack(packer, package, path, directory_files(packer, path));
}
