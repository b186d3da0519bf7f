#include "up/bundle/unpack.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/process.h"
#include "env/activation.h"
#include "host/resources.h"
#include "install/uv/python.h"
#include "model/fit.h"
#include "spec/lock.h"
#include "up/base.h"
#include "up/bundle/store.h"
#include "up/targets.h"

/* In the store, the project's files that bundles have written, in the form of the list of hashes. A
 * file that was there before is the user's, even if a bundle has the same. */
#define WRITTEN "written"

typedef struct {
    Context *ctx;
    Unpacked *done;
    Project project;
    Bundle bundle;
    Stack stack;
    Map earlier; /* the hashes of the files that earlier bundles have written, by name */
    Buffer written;
} Unpacking;

static const char *project_part(const char *name)
{
    return text_after(name, BUNDLE_PROJECT "/");
}

/* The list of hashes is only the bundle's word, and the lock is what the user has committed. */
static bool lock_check(Unpacking *unpacking, const char *target)
{
    Context *ctx = unpacking->ctx;
    const Bundle *bundle = &unpacking->bundle;
    const char *lock = bundle_read_text(ctx, bundle, BUNDLE_PROJECT "/dodai.lock");
    Stacks stacks;
    if (target && !text_equal(target, bundle->manifest.target))
        return fail(ctx, STATUS_USAGE, "it was not made for the target `%.80s`", target);
    if (!lock || !lock_parse(ctx, lock, "its dodai.lock", &stacks))
        return false;
    const Stack *stack = stacks_find(stacks, bundle->manifest.target);
    if (!stack || !text_equal(lock_contents_digest(ctx->arena, stack), bundle->manifest.stack))
        return fail(ctx, STATUS_USAGE, "its lock is not the one that it was made from");
    unpacking->stack = *stack;
    Map present = {0};
    array_each (member, bundle->members)
        map_add(ctx->arena, &present, map_get(&bundle->digests, member->name));
    array_each (package, unpacking->stack.packages) {
        bool is_present = !package->hashes.count;
        array_each (hash, package->hashes)
            is_present |= map_get(&present, *hash) != NULL;
        if (!is_present)
            return fail(ctx, STATUS_USAGE, "it has no file of %s with the SHA-256 that is locked",
                        package->name);
    }
    return true;
}

/* Whether writing the file stays within the project, whatever links lie on the way. */
static bool stays_inside(Arena *arena, const Project *project, const char *relative)
{
    const char *directory = path_directory(arena, path_join(arena, project->directory, relative));
    while (!path_lexists(directory))
        directory = path_directory(arena, directory);
    const char *real = path_real(arena, directory);
    return real && text_after(path_join(arena, real, ""), path_join(arena, project->directory, ""));
}

static bool paths_check(const Unpacking *unpacking)
{
    Context *ctx = unpacking->ctx;
    Arena *arena = ctx->arena;
    const Project *project = &unpacking->project;
    array_each (member, unpacking->bundle.members) {
        const char *relative = project_part(member->name);
        if (!relative)
            continue;
        if (strings_common(arena, text_split(arena, relative, "/"),
                           STRINGS(".dodai", ".venv", ".git", BUNDLE_REPLACED))
                .count)
            return fail(ctx, STATUS_USAGE, "its `%.80s` is no file of a project", relative);
        if (!stays_inside(arena, project, relative))
            return fail(ctx, STATUS_USAGE, "a link here would lead its `%.80s` outside the project",
                        relative);
        if (path_is_directory(path_join(arena, project->directory, relative)))
            return fail(ctx, STATUS_USAGE, "its file `%.80s` is a directory here", relative);
    }
    return true;
}

/* Returns why the system's packages that the stack is built upon are not here, or NULL. */
static const char *base_misfit(Context *ctx, Inputs *inputs)
{
    if (!base_find(ctx, inputs))
        return text_format(ctx->arena, "%s.", error_take(ctx).message);
    const char *difference = base_lock_difference(ctx->arena, inputs);
    return difference ? text_format(ctx->arena, "The lock does not fit: %s.", difference) : NULL;
}

static Strings misfits_find(Context *ctx, const BundleManifest *manifest, Inputs *here)
{
    Arena *arena = ctx->arena;
    const Stack *stack = &here->lock;
    const Target *machine = &here->machine;
    const char *base = base_misfit(ctx, here),
               *gpu = stack_gpu_misfit(arena, &here->catalog, stack, machine);
    Strings misfits = stack_incompatibilities(arena, stack, machine);
    if (!misfits.count && build_fit(&(BuildNeeds){.glibc = &manifest->glibc}, machine).misfits)
        array_push(arena, &misfits,
                   text_format(arena, "Its files need glibc %s, and %s has %s.",
                               manifest->glibc.text, machine->os, machine->glibc.text));
    if (!misfits.count && gpu)
        array_push(arena, &misfits, gpu);
    if (base)
        array_push(arena, &misfits, base);
    else if (!manifest->has_python && !python_find(ctx, here->host.pythons, &stack->python))
        array_push(arena, &misfits,
                   text_format(arena, "It holds no Python, and there is no Python %s here.",
                               stack_choice(stack, "python")->version));
    if (stack->uses_gpu && here->host.driver_state != DRIVER_WORKING)
        array_each (finding, here->host.findings)
            array_push(arena, &misfits, finding->message);
    return misfits;
}

static bool machine_check(const Unpacking *unpacking, bool cpu_check)
{
    Context *ctx = unpacking->ctx;
    Inputs here = {.catalog = catalog_load(ctx), .lock = unpacking->stack};
    here.lock.uses_gpu &= !cpu_check;
    here.host = host_probe(ctx, &here.catalog, here.lock.uses_gpu ? PROBE_DRIVER : PROBE_QUICK);
    here.machine = host_target(ctx->arena, &here.host);
    Strings misfits = misfits_find(ctx, &unpacking->bundle.manifest, &here);
    if (!misfits.count)
        return true;
    error_set(ctx, STATUS_NO, "the bundle %s is for another machine: %s", unpacking->bundle.path,
              target_describe(ctx->arena, &here.lock.target));
    ctx->error.details = misfits;
    error_add_hint(ctx,
                   "`dodai host` describes this machine; make a bundle with that as its target");
    return here.lock.uses_gpu && !here.machine.gpus.count &&
           fail_hint(ctx,
                     "`--cpu-check` installs it for a GPU that is not here, as on a login node");
}

static bool room_check(const Unpacking *unpacking)
{
    Context *ctx = unpacking->ctx;
    uint64_t size = 0, room = (uint64_t)host_disk(unpacking->project.state);
    array_each (member, unpacking->bundle.members)
        size += member->size;
    return size <= room ||
           fail(ctx, STATUS_FAILED, "it unpacks to %s, and the disk of %s has %s free",
                text_size(ctx->arena, size), unpacking->project.state, text_size(ctx->arena, room));
}

/* Notes that a file is about to get contents of that digest, or to go. */
static bool replacement_note(const Unpacking *unpacking, const char *path, const char *digest)
{
    Context *ctx = unpacking->ctx;
    Unpacked *done = unpacking->done;
    const char *copy = path_lexists(path)
                           ? text_format(ctx->arena, "%s/%zu", done->aside, done->files.count)
                           : NULL;
    Outcome copied =
        copy ? process_run(ctx, &(Command){STRINGS("cp", "-Pp", path, copy)}) : (Outcome){0};
    if (copied.status)
        return fail(ctx, STATUS_FAILED, "cannot keep a copy of %s: %s", path,
                    text_trim(ctx->arena, text_or(copied.errors, "")));
    array_push(ctx->arena, &done->files, (ReplacedFile){path, digest, copy});
    return true;
}

/* A file that is not as an earlier bundle or dodai has left it is kept under .dodai/saved. */
static bool project_file_write(Unpacking *unpacking, const TarMember *member)
{
    Context *ctx = unpacking->ctx;
    Arena *arena = ctx->arena;
    const Project *project = &unpacking->project;
    const char *path = path_join(arena, project->directory, project_part(member->name)),
               *present = digest_file(arena, path),
               *wanted = map_get(&unpacking->bundle.digests, member->name);
    bool is_ours = text_equal(present, map_get(&unpacking->earlier, member->name));
    if (is_ours || !text_equal(present, wanted))
        buffer_format(&unpacking->written, "%s  " BUNDLE_TOP "%s\n", wanted, member->name);
    if (text_equal(present, wanted))
        return true;
    if (!replacement_note(unpacking, path, wanted))
        return false;
    StagedFile staged = {text_format(arena, "%s.dodai-new", path), path};
    UserFile file = project_file(arena, project, path, "");
    file_discard(&staged);
    bool is_written = bundle_extract_member(ctx, &unpacking->bundle, member, staged.temporary);
    file_stage_permissions(arena, &staged, unpacking->bundle.path);
    is_written =
        is_written && (is_ours ? file_commit(ctx, &staged) : user_file_commit(ctx, &file, &staged));
    file_discard(&staged);
    return is_written;
}

/* A module that has left the source would otherwise still be imported. */
static bool stale_files_remove(const Unpacking *unpacking, Pairs earlier)
{
    Arena *arena = unpacking->ctx->arena;
    array_each (file, earlier) {
        const char *relative = project_part(file->key);
        if (!relative || map_get(&unpacking->bundle.digests, file->key) ||
            !stays_inside(arena, &unpacking->project, relative))
            continue;
        const char *path = path_join(arena, unpacking->project.directory, relative);
        if (!text_equal(digest_file(arena, path), file->value))
            continue;
        if (!replacement_note(unpacking, path, NULL))
            return false;
        unlink(path);
    }
    return true;
}

/* The file that the spec follows may lie outside the project, or include one that does. */
static bool spec_settle(const Unpacking *unpacking)
{
    Context *ctx = unpacking->ctx;
    const Project *project = &unpacking->project;
    if (!bundle_member(&unpacking->bundle, BUNDLE_FLAT_SPEC))
        return true;
    const char *yaml = text_or(file_read(ctx->arena, project->spec), "");
    if (spec_text_matches(ctx, project, yaml, NULL, &unpacking->stack))
        return true;
    UserFile file = project_file(ctx->arena, project, project->spec,
                                 bundle_read_text(ctx, &unpacking->bundle, BUNDLE_FLAT_SPEC));
    strings_add(ctx->arena, &file.replaceable, yaml);
    report(ctx, EVENT_NOTICE,
           "the file that the spec follows is not all here, so dodai.yaml lists its packages");
    return file.text &&
           replacement_note(unpacking, file.path, digest_text(ctx->arena, file.text)) &&
           user_file_write(ctx, &file);
}

static bool project_write(Unpacking *unpacking, const char *staged)
{
    Context *ctx = unpacking->ctx;
    Arena *arena = ctx->arena;
    Unpacked *done = unpacking->done;
    const char *store = store_path(arena, &unpacking->project),
               *earlier_store = text_format(arena, "%s.old", store),
               *aside = path_join(arena, unpacking->project.directory, BUNDLE_REPLACED);
    if (!directory_remove(ctx, earlier_store) || !directory_remove(ctx, aside))
        return false;
    if (mkdir(aside, S_IRWXU) != 0)
        return fail(ctx, STATUS_FAILED, "cannot create %s: %s", aside, strerror(errno));
    *done = (Unpacked){store, earlier_store, aside};
    Pairs earlier =
        bundle_sums_parse(arena, file_read_regular(arena, path_join(arena, store, WRITTEN)));
    array_each (file, earlier)
        *map_slot(arena, &unpacking->earlier, file->key) = (void *)file->value;
    array_each (member, unpacking->bundle.members)
        if (project_part(member->name) && !project_file_write(unpacking, member))
            return false;
    done->has_new_store =
        stale_files_remove(unpacking, earlier) && spec_settle(unpacking) &&
        file_write(ctx, path_join(arena, staged, WRITTEN), buffer_text(&unpacking->written)) &&
        directory_remove(ctx, path_join(arena, staged, BUNDLE_PROJECT)) &&
        (!path_lexists(store) || file_commit(ctx, &(StagedFile){store, earlier_store})) &&
        file_commit(ctx, &(StagedFile){staged, store});
    return done->has_new_store;
}

static bool fail_as_bad_copy(Context *ctx, const char *path)
{
    return ctx->error.status == STATUS_USAGE && !ctx->error.hints.count && path_is_regular(path) &&
           fail_hint(ctx,
                     "copy it again; it must be as `dodai bundle` wrote it, and not compressed");
}

static bool files_unpack(Unpacking *unpacking)
{
    Context *ctx = unpacking->ctx;
    const Project *project = &unpacking->project;
    const char *staged = text_format(ctx->arena, "%s.new", store_path(ctx->arena, project));
    bool is_new = !path_lexists(project->state);
    interrupts_catch();
    if (!project_lock(ctx, project))
        return false;
    report(ctx, EVENT_STAGE, "Unpacking and checking %s", path_name(unpacking->bundle.path));
    bool is_whole = directory_remove(ctx, staged) && room_check(unpacking) &&
                    directory_make_for(ctx, staged, unpacking->bundle.path) &&
                    (bundle_extract(ctx, &unpacking->bundle, staged) ||
                     fail_as_bad_copy(ctx, unpacking->bundle.path)),
         is_written = is_whole && project_write(unpacking, staged);
    directory_discard(is_new && !is_whole ? project->state : staged);
    return is_written;
}

bool bundle_unpack(Context *ctx, const char *path, const char *target, bool cpu_check,
                   Unpacked *unpacked)
{
    Unpacking unpacking = {ctx, unpacked, .written = {ctx->arena}};
    if (!project_here(ctx, &unpacking.project) || !project_owns_link(ctx, &unpacking.project) ||
        !env_path_check(ctx, unpacking.project.directory))
        return false;
    bool is_unpacked = (bundle_open(ctx, path, &unpacking.bundle) || fail_as_bad_copy(ctx, path)) &&
                       lock_check(&unpacking, target) && paths_check(&unpacking) &&
                       machine_check(&unpacking, cpu_check) && files_unpack(&unpacking);
    bundle_close(&unpacking.bundle);
    if (!is_unpacked && ctx->error.status != STATUS_NO && !interrupts_pending())
        ctx->error.message =
            text_format(ctx->arena, "cannot use the bundle %s: %s", path, ctx->error.message);
    return is_unpacked;
}

static bool file_restore(const Context *ctx, const ReplacedFile *file)
{
    /* It was never written, or has been edited since. */
    if (!text_equal(digest_file(ctx->arena, file->path), file->digest))
        return true;
    return file->copy ? rename(file->copy, file->path) == 0 : directory_discard(file->path);
}

void bundle_settle(const Context *ctx, const Unpacked *unpacked, bool is_installed)
{
    if (unpacked->aside && !is_installed) {
        for (size_t i = unpacked->files.count; i--;)
            if (!file_restore(ctx, &unpacked->files.items[i]))
                report(ctx, EVENT_WARNING, "%s is still as the bundle has it",
                       unpacked->files.items[i].path);
        if (unpacked->has_new_store)
            directory_discard(unpacked->store);
        rename(unpacked->earlier_store, unpacked->store);
    }
    directory_discard(unpacked->earlier_store);
    directory_discard(unpacked->aside);
}
