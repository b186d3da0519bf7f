#include "up/proofs.h"

#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/digest.h"
#include "base/embedded.h"
#include "base/file.h"
#include "env/activation.h"
#include "install/tool.h"

#define PROOFS_FILE "proofs.json"

/* Returns a text that changes when a file is replaced or written, or a directory gains a file. */
static const char *file_stamp(Arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return "";
    return text_format(arena, "%ju %jd %jd.%ld", (uintmax_t)status.st_ino, (intmax_t)status.st_size,
                       (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

static void variables_describe(const Workspace *workspace, const Stack *stack,
                               const CheckStep *check, Strings *lines)
{
    const Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    Strings steering = STRINGS("LD_*", "PYTHON*", "*CUDA*", "NVIDIA_*", "NCCL_*", "TORCH*", "TF_*",
                               "XLA_*", "JAX_*", "KERAS_*", "MKL_*", "OPENBLAS_*", "OMP_*");
    Command command = env_command(ctx, workspace->env, stack, workspace->host->toolkits,
                                  workspace->variables, (Strings){0});
    variables_override(arena, &command.variables, check->variables);
    Pairs all = context_with(ctx, command.variables).environment;
    array_each (variable, all) {
        if (!variable->value || text_equal(variable->key, "PATH") ||
            !(patterns_match(steering, variable->key) ||
              pairs_get(command.variables, variable->key)))
            continue;
        array_push(arena, lines,
                   text_format(arena, "%s=%s", variable->key,
                               text_replace(arena, variable->value, workspace->env, "")));
        Strings directories = text_split(
            arena, text_equal(variable->key, "LD_LIBRARY_PATH") ? variable->value : NULL, ":");
        array_each (directory, directories)
            if (!text_after(*directory, workspace->env))
                array_push(arena, lines, file_stamp(arena, *directory));
    }
}

/* Returns a digest of what every proof rests on, or NULL if that cannot be told. */
static const char *setting_digest(const Workspace *workspace, const Stack *stack,
                                  const CheckStep *check)
{
    const Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    /* No record tells of the modules that lie outside the environment. */
    if (context_variable(ctx, "PYTHONPATH") || pairs_get(workspace->variables, "PYTHONPATH") ||
        installer_uses_spack(stack->installer))
        return NULL;
    struct utsname system;
    uname(&system);
    Target machine = host_target(arena, workspace->host);
    Strings lines = {0};
    variables_describe(workspace, stack, check, &lines);
    strings_sort(lines);
    strings_add(arena, &lines, embedded_text("python/smoke_test.py"),
                embedded_text("python/proof_basis.py"), check->on_gpu ? "gpu" : "cpu",
                system.nodename, system.release, target_describe(arena, &machine),
                file_stamp(arena, text_format(arena, "%s/etc/ld.so.cache", ctx->root)),
                text_replace(arena, text_or(path_real(arena, workspace_python(workspace)), ""),
                             workspace->env, ""));
    return digest_text(arena, strings_join(arena, lines, "\n"));
}

static bool has_any(const Map *changed, Strings names)
{
    array_each (name, names)
        if (map_get(changed, *name))
            return true;
    return false;
}

static bool proof_stands(Arena *arena, json_t *proof, const Succession *succession)
{
    const char *path;
    json_t *stamp;
    json_object_foreach (json_object_get(proof, "files"), path, stamp)
        if (!text_equal(file_stamp(arena, path), json_string_value(stamp)))
            return false;
    return *json_text(proof, "detail") &&
           !has_any(&succession->names, json_strings(proof, "names")) &&
           !has_any(&succession->packages, json_strings(proof, "packages"));
}

/* Returns the proofs of the generation before, if they were made in the same setting. */
static json_t *proofs_read(Arena *arena, const Succession *succession, const char *setting)
{
    if (!succession->before || succession->reaches_all || !setting)
        return NULL;
    json_t *record =
        json_parse(file_read(arena, generation_file(arena, succession->before, PROOFS_FILE)));
    return text_equal(json_text(record, "setting"), setting) ? json_object_get(record, "proofs")
                                                             : NULL;
}

static json_t *proof_make(Arena *arena, const Check *check, json_t *basis, unsigned generation)
{
    json_t *stamps = json_object();
    Strings files = json_strings(basis, "files");
    array_each (path, files)
        json_put(stamps, *path, json_string(text_or(file_stamp(arena, *path), "gone")));
    json_put(basis, "files", stamps);
    json_put(basis, "passed", json_boolean(check->status == CHECK_PASS));
    json_put_text(basis, "detail", check->detail);
    json_put(basis, "generation", json_integer(generation));
    return basis;
}

static Check check_reused(Arena *arena, const char *name, const json_t *proof)
{
    return (Check){name, json_is_true(json_object_get(proof, "passed")) ? CHECK_PASS : CHECK_SKIP,
                   text_format(arena, "%s, as proven in generation %.0f",
                               json_text(proof, "detail"), json_number(proof, "generation"))};
}

bool proofs_provide(const Workspace *workspace, const Stack *stack, const CheckStep *check,
                    const Succession *succession, const Generation *generation, SmokeTest *result)
{
    Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    const char *setting = setting_digest(workspace, stack, check);
    json_t *earlier = proofs_read(arena, succession, setting), *proofs = json_object();
    CheckStep due = *check;
    Checks reused = {0};
    due.modules = (Strings){0};
    array_each (module, check->modules) {
        const char *name = text_or(text_after(*module, "@"), *module);
        json_t *proof = json_object_get(earlier, *module);
        if (proof && proof_stands(arena, proof, succession)) {
            json_object_set(proofs, *module, proof);
            array_push(arena, &reused, check_reused(arena, name, proof));
            array_push(arena, &due.proven, name);
        } else {
            array_push(arena, &due.modules, *module);
        }
    }
    *result = (SmokeTest){0};
    if ((due.modules.count || !reused.count) && !smoke_test_run(workspace, stack, &due, result))
        return false;
    array_each (module, due.modules)
        array_each (each, result->checks) {
            json_t *basis = json_object_get(result->bases, each->name);
            if (basis && text_equal(each->name, text_or(text_after(*module, "@"), *module)))
                json_object_set(proofs, *module,
                                proof_make(arena, each, basis, generation->number));
        }
    array_each (each, reused)
        array_push(arena, &result->checks, *each);
    result->checks = checks_sort(arena, check, result->checks);
    return !setting ||
           generation_store(
               ctx, generation, PROOFS_FILE,
               json_dumps(json_pack("{ssso}", "setting", setting, "proofs", proofs), JSON_COMPACT),
               NULL);
}
