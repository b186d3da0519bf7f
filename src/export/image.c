#include "export/image.h"

#include <string.h>

#include "base/address.h"
#include "base/file.h"
#include "base/quote.h"
#include "model/placeholder.h"
#include "plan/root_commands.h"
#include "spec/project_files.h"
#include "spec/redact.h"

const Row *export_system_row(Context *ctx, const Export *export)
{
    Table systems = table_read(ctx, "export/systems");
    array_each (row, systems)
        if (export->system.distro && text_equal(row_text(row, "name"), export->system.distro->name))
            return row;
    error_set(ctx, STATUS_USAGE, "no image of %s is known", export->system.stack->target.os);
    error_add_hint(ctx, "name another system, as in `--os ubuntu24.04`");
    return NULL;
}

/* Returns the lowest phase whose steps the last stage takes. */
static Phase final_phase(const Export *export)
{
    bool keeps_all = text_equal(pairs_get(export->system.spec->system, "compiler"), "yes");
    return keeps_all ? PHASE_BUILD : PHASE_RUNTIME;
}

static bool installs(const Export *export, const char *component, Phase lowest)
{
    array_each (step, export->machine)
        if (text_equal(step->component, component) && step->phase >= lowest)
            return true;
    return false;
}

/* Returns the version of NVIDIA's image with the stack's CUDA on that system; "" if there is none.
 */
static const char *vendor_version(Context *ctx, const Export *export, const char *system)
{
    Table images = table_read(ctx, "export/images");
    const char *release =
        text_after(text_or(system_cuda_home(ctx->arena, &export->system), ""), "/usr/local/cuda-");
    array_each (row, images)
        if (release &&
            text_after(row_text(row, "version"), text_format(ctx->arena, "%s.", release)) &&
            strings_contain(text_split(ctx->arena, row_text(row, "systems"), " "), system))
            return row_text(row, "version");
    return "";
}

/* Wheels bring their own CUDA, so NVIDIA's images serve only a stack that wants the system's. */
static bool bases_choose(Context *ctx, Image *image)
{
    const Export *export = &image->export;
    const Row *system = export_system_row(ctx, export);
    const char *version = system ? vendor_version(ctx, export, row_text(system, "tag")) : NULL;
    if (!version)
        return false;
    image->build.base = image->final.base = row_text(system, "image");
    bool has_libraries = installs(export, "cuda", PHASE_BUILD),
         has_toolkit = installs(export, "cuda-toolkit", PHASE_BUILD);
    if (!*version || (!has_libraries && !has_toolkit))
        return true;
    const char *pattern =
        text_format(ctx->arena, "docker.io/nvidia/cuda:%s-*-%s", version, row_text(system, "tag"));
    image->build.base = text_replace(ctx->arena, pattern, "*", has_toolkit ? "devel" : "runtime");
    image->final.base =
        installs(export, "cuda-toolkit", final_phase(export))
            ? image->build.base
            : text_replace(ctx->arena, pattern, "*", has_libraries ? "runtime" : "base");
    return true;
}

static bool is_vendors(const ImageStage *stage)
{
    return strstr(stage->base, "/nvidia/") != NULL;
}

static bool stage_takes(const ImageStage *stage, const Step *step, Phase lowest)
{
    bool is_in_base = step->kind == STEP_ADD_REPOSITORY || text_equal(step->component, "cuda") ||
                      text_equal(step->component, "cuda-toolkit");
    return step->phase >= lowest && step->kind != STEP_HOLD && !(is_in_base && is_vendors(stage));
}

static Strings without_headers(Arena *arena, Strings packages)
{
    Strings kept = {0};
    array_each (package, packages)
        if (!strstr(*package, "-dev") && !strstr(*package, "-headers"))
            array_push(arena, &kept, *package);
    return kept;
}

/* The system's plain packages go into one layer, as far as nothing stands between them. */
static Steps stage_steps(Arena *arena, const Export *export, const ImageStage *stage, Phase lowest)
{
    Steps steps = {0};
    array_each (step, export->machine) {
        if (!stage_takes(stage, step, lowest))
            continue;
        Step *last = steps.count ? array_last(steps) : NULL;
        bool is_plain = step->kind == STEP_INSTALL_SYSTEM && !step->component;
        if (!is_plain || !last || last->kind != STEP_INSTALL_SYSTEM || last->component) {
            array_push(arena, &steps, *step);
            last = array_last(steps);
            last->root.packages = (Strings){0};
        }
        Strings items = step->component && lowest == PHASE_RUNTIME
                            ? without_headers(arena, step->root.packages)
                            : step->root.packages;
        array_each (item, items)
            strings_add_once(arena, &last->root.packages, *item);
        if (is_plain) {
            last->summary = "install the system's packages";
            strings_sort(last->root.packages);
        }
    }
    return steps;
}

static bool stage_plan(Context *ctx, const Export *export, ImageStage *stage, Phase lowest)
{
    Arena *arena = ctx->arena;
    Steps steps = stage_steps(arena, export, stage, lowest);
    array_each (step, steps) {
        bool by_apt = text_equal(step->root.manager, "apt");
        Block block = {step->summary,
                       .lines = step_root_commands(arena, step,
                                                   by_apt ? " --no-install-recommends"
                                                          : " --setopt=install_weak_deps=False")};
        if (!block.lines.count)
            return fail(ctx, STATUS_NO, "no package is known by which to %s", step->summary);
        if (step->kind == STEP_WRITE_FILE)
            block.lines.items[0] = text_format(arena, "printf '%%s\\n' %s >%s",
                                               placeholders_quote_words(arena, step->root.lines),
                                               quote_shell(arena, step->root.path));
        /* A key that sshd's package makes would be the same in every container. */
        if (strings_contain(step->root.packages, "openssh-server"))
            strings_add(arena, &block.lines, "rm -f /etc/ssh/ssh_host_*");
        if (step->kind == STEP_INSTALL_SYSTEM)
            strings_add(arena, &block.lines,
                        by_apt ? "rm -rf /var/lib/apt/lists/*" : "dnf clean all");
        array_push(arena, &stage->system, block);
    }
    return true;
}

static void variables_plan(Context *ctx, Image *image)
{
    Arena *arena = ctx->arena;
    const TargetSystem *system = &image->export.system;
    const Choice *cuda = stack_choice(system->stack, "cuda");
    Pairs building = PAIRS({"DEBIAN_FRONTEND", "noninteractive"}, {"UV_NO_CACHE", "1"},
                           {"UV_PYTHON_INSTALL_DIR", IMAGE_PYTHON},
                           {"PATH", PLACEHOLDER("$PATH") ":" IMAGE_WORK "/bin"}),
          own = export_variables(ctx, system);
    array_each (variable, building)
        array_push(arena, &image->build_variables, *variable);
    pairs_set(arena, &own, "PATH",
              text_format(arena, IMAGE_ENV "/bin:%s",
                          text_or(pairs_get(own, "PATH"), PLACEHOLDER("$PATH"))));
    pairs_set(arena, &image->variables,
              installer_uses_conda(system->stack->installer) ? "CONDA_PREFIX" : "VIRTUAL_ENV",
              IMAGE_ENV);
    if (cuda && system->stack->uses_gpu) {
        pairs_set(arena, &image->variables, "NVIDIA_VISIBLE_DEVICES", "all");
        pairs_set(arena, &image->variables, "NVIDIA_DRIVER_CAPABILITIES", "compute,utility");
    }
    /* The image would refuse a driver that runs this CUDA by minor-version compatibility. */
    if (cuda && is_vendors(&image->final))
        pairs_set(arena, &image->variables, "NVIDIA_REQUIRE_CUDA",
                  text_format(arena, "cuda>=%u.0", version_of(cuda->version).parts[0]));
    array_each (variable, own)
        pairs_set(arena, &image->variables, variable->key, variable->value);
}

static bool sources_plan(Context *ctx, Image *image)
{
    Strings paths = export_local_sources(ctx->arena, &image->export);
    Packages locked = stack_contents(ctx->arena, image->export.system.stack);
    array_each (package, locked)
        image->has_editable |= package->editable;
    array_each (asked, image->export.system.spec->packages)
        image->has_editable |= asked->editable;
    array_each (path, paths) {
        Strings parts = text_split(ctx->arena, *path, "/");
        if (**path == '/' || !text_made_of(*path, "/-_.+") || strings_contain(parts, "..")) {
            error_set(ctx, STATUS_USAGE, "an image cannot take %s along", *path);
            return fail_hint(ctx, "it takes paths within the project, of letters, digits and -_.+");
        }
        array_push(ctx->arena, &image->sources, text_or(text_after(*path, "./"), *path));
    }
    return true;
}

/* The last stage takes the sources as the first one leaves them, so no layer of it has these files.
 * They are removed only after the builds, which may read them. */
static Block private_files_removal(Arena *arena)
{
    Block block = {"keep the project's secrets and environments out of the last stage"};
    Strings words = {0}, names = STRINGS(".venv", ".dodai", "dodai.yaml", ".env", ".env.*",
                                         ".netrc", "pip.conf", "uv.toml", "pdm.toml", ".pypirc");
    strings_add(arena, &words, "find", IMAGE_SOURCES, "(", "-name", ".git");
    array_each (name, names)
        strings_add(arena, &words, "-o", "-name", *name);
    Strings files = project_files_find(arena, ".");
    array_each (file, files) {
        const char *text = text_or(file_read(arena, *file), "");
        if (!strings_contain(names, path_name(*file)) && text_made_of(*file, "/-_.+") &&
            !text_equal(text, spec_text_redact(arena, *file, text)))
            strings_add(arena, &words, "-o", "-path",
                        path_normalize(arena, path_join(arena, IMAGE_SOURCES, *file)));
    }
    strings_add(arena, &words, ")", "-prune", "-exec", "rm", "-rf", "{}", "+");
    block_add_words(arena, &block, words);
    return block;
}

static void portability_report(Context *ctx, const TargetSystem *system)
{
    array_each (build, system->stack->builds) {
        BuildPlan plan;
        if (build_plan_describe(ctx, system, build, &plan, NULL) &&
            plan.request.needs.flags & NEED_THIS_PROCESSOR)
            report(ctx, EVENT_NOTICE,
                   "%s is compiled for the processor that builds the image, so build it on one no "
                   "newer than those that run it",
                   build->asked.name);
    }
}

bool image_plan(Context *ctx, const Export *export, Image *image)
{
    *image = (Image){*export};
    image->export.system.env = IMAGE_ENV;
    image->export.system.work = IMAGE_WORK;
    export = &image->export;
    if (!bases_choose(ctx, image) || !sources_plan(ctx, image) ||
        !stage_plan(ctx, export, &image->build, PHASE_BUILD) ||
        !stage_plan(ctx, export, &image->final, final_phase(export)) ||
        !env_blocks_make(ctx, export, &image->blocks))
        return false;
    array_each (block, image->blocks) {
        Strings lines = {0};
        if (block->is_scoped)
            strings_add(ctx->arena, &lines, "jobs=${MAX_JOBS:-4}");
        strings_add_all(ctx->arena, &lines, block->lines);
        block->lines = lines;
    }
    if (image->has_editable)
        array_push(ctx->arena, &image->blocks, private_files_removal(ctx->arena));
    image->check = check_block_make(ctx, export, "cpu");
    variables_plan(ctx, image);
    portability_report(ctx, &export->system);
    return true;
}
