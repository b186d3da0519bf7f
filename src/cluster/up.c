/* mpirun and an environment's scripts refer to it by its path, so a generation must have the same
 * number on all hosts. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "cluster/cluster.h"
#include "env/local_code.h"
#include "launch/fan_out.h"
#include "launch/host_groups.h"
#include "launch/root_cause.h"
#include "launch/transport.h"
#include "launch/variables.h"
#include "project/generations.h"
#include "project/rollback.h"
#include "spec/lock.h"
#include "up/bundle/store.h"

/* A host's answer if it has a different generation with that number. Its highest number follows. */
#define TAKEN "taken "
#define STAMP "stamp"
#define CODE "code"
/* A file that is sent with a spec or a bundle which is not world-readable. */
#define PRIVATE "private"
#define BUNDLE "bundle.tar"

/* Two hosts have equal stamps only if they share the file, rather than each having a copy. `cp -a`
 * and rsync keep the time of modification, but nothing keeps the ctime. */
static const char *generation_stamp(Arena *arena, const Generation *generation)
{
    const char *path = generation_file(arena, generation, "generation.json");
    const char *record = file_read(arena, path);
    struct stat facts;
    if (!record || stat(path, &facts) != 0)
        return "";
    return text_format(arena, "%s%lld.%09ld", record, (long long)facts.st_ctim.tv_sec,
                       facts.st_ctim.tv_nsec);
}

static const char *code_describe(Arena *arena, const Generation *generation)
{
    Buffer text = {arena};
    Pairs code = env_local_code(arena, generation->path);
    array_each (each, code)
        buffer_format(&text, " %s=%s", each->key, each->value);
    return buffer_text(&text);
}

/* The lock names a local directory, but does not say what is in it. */
static bool code_check(Context *ctx, const Generation *generation, const char *described)
{
    Arena *arena = ctx->arena;
    Pairs code = env_local_code(arena, generation->path);
    array_each (each, code) {
        const char *wanted =
            text_between(arena, described, text_format(arena, " %s=", each->key), " ");
        if (!wanted || text_equal(wanted, each->value))
            continue;
        error_set(ctx, STATUS_NO, "its directory of %s holds other code than this machine's",
                  each->key);
        return fail_hint(ctx, "copy that directory there, and run `dodai up --hosts` again");
    }
    return true;
}

static bool holds_one_of(Arena *arena, const Generation *generation, Stacks stacks)
{
    array_each (stack, stacks)
        if (text_equal(generation->contents, lock_contents_digest(arena, stack)))
            return true;
    return false;
}

/* A directory has one environment, so the hosts that share it must all take its target. */
static bool shared_target_check(Context *ctx, UpOptions options, const Generation *generation)
{
    Inputs inputs;
    if (text_empty(generation->target) || options.request.target)
        return true;
    options.request.may_lack_gpu = options.cpu_check;
    if (!inputs_read(ctx, &options.request, &inputs))
        return false;
    if (text_equal(inputs.target_name, generation->target))
        return true;
    error_set(ctx, STATUS_NO, "it needs the target %s, but shares a directory that has %s",
              inputs.target_name, generation->target);
    return fail_hint(ctx, "`dodai up --target %s --cpu-check --hosts` installs that one for all",
                     inputs.target_name);
}

/* A host that lacks the file which the spec follows, or has another version of it, gets a spec that
 * needs no other file. */
static const char *spec_received(Context *ctx, const Project *project, Pairs files,
                                 const Stack *stack)
{
    const char *yaml = pairs_get(files, "dodai.yaml"), *flat = pairs_get(files, FLAT_SPEC);
    return flat && !spec_text_matches(ctx, project, text_or(yaml, ""), NULL, stack) ? flat : yaml;
}

static const char *project_sync(Context *ctx, const Project *project, UpOptions options,
                                Pairs files)
{
    Arena *arena = ctx->arena;
    Generation wanted = generation_read(arena, project, options.number);
    const char *lock = pairs_get(files, "dodai.lock");
    Stacks stacks;
    Up up;
    if (!lock_parse(ctx, text_or(lock, ""), "dodai.lock", &stacks))
        return NULL;
    if (wanted.finished &&
        (!holds_one_of(arena, &wanted, stacks) || generation_changes(arena, &wanted))) {
        Generations all = generations_list(arena, project);
        return text_format(arena, TAKEN "%u", all.count ? array_last(all)->number : 0);
    }
    options.request.locked = true;
    if (!project_owns_link(ctx, project) ||
        (wanted.finished && wanted.number != generation_current(arena, project).number &&
         !generation_rollback(ctx, project, wanted.number, &wanted)) ||
        !(options.bundle ||
          project_write_received(ctx, project, spec_received(ctx, project, files, stacks.items),
                                 lock, pairs_get(files, PRIVATE) != NULL)) ||
        !up_run(ctx, &options, &up))
        return NULL;
    if (up.generation.number != options.number)
        return text_format(arena, TAKEN "%u", up.generation.number);
    if (!code_check(ctx, &up.generation, pairs_get(files, CODE)))
        return NULL;
    return text_format(arena, "%s %s", up.built ? "installed" : "current",
                       text_or(up.inputs.target_name, ""));
}

const char *cluster_up_here(Context *ctx, const char *directory, UpOptions options)
{
    Arena *arena = ctx->arena;
    Pairs files = PAIRS({"dodai.yaml"}, {"dodai.lock"}, {FLAT_SPEC}, {STAMP}, {CODE}, {PRIVATE});
    array_each (file, files)
        file->value = file_read(arena, file->key);
    options.bundle = path_real(arena, BUNDLE);
    /* It has arrived closed to others, and its files are to get no more readers than it has. */
    if (options.bundle && !pairs_get(files, PRIVATE))
        chmod(options.bundle, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    if (!directory_create(ctx, directory))
        return NULL;
    if (chdir(directory) != 0 || !text_equal(path_real(arena, "."), directory)) {
        error_set(ctx, STATUS_FAILED, "%s cannot be entered, or is a link to another directory",
                  directory);
        return NULL;
    }
    Project project = project_at(arena, directory);
    options.cpu_check &= !path_exists("/dev/nvidiactl");
    /* NFS caches that a file does not exist until its directory is opened again. */
    directory_list(arena, project.directory);
    generations_list(arena, &project);
    Generation wanted = generation_read(arena, &project, options.number);
    if (!text_equal(pairs_get(files, STAMP), generation_stamp(arena, &wanted)))
        return project_sync(ctx, &project, options, files);
    const char *python = path_join(arena, wanted.path, "bin/python");
    if (path_is_program(python))
        return shared_target_check(ctx, options, &wanted) ? "shared" : NULL;
    error_set(ctx, STATUS_FAILED, "it shares the directory, but has no %s",
              text_or(path_link_target(arena, python), python));
    error_add_hint(
        ctx, "install that Python there too, or use `--installer conda`, which brings its own");
    return NULL;
}

/* Returns the secrets that the installers need on the other hosts too. */
static Pairs installer_variables(const Context *ctx)
{
    Strings patterns =
        STRINGS("UV_*", "PIP_*", "CONDA_*", "MAMBA_*", "DODAI_*", "*_PROXY", "*_proxy");
    Pairs variables = {0};
    array_each (variable, ctx->environment)
        if (variable_is_secret(ctx->arena, *variable) &&
            (strings_contain(ctx->secrets, variable->key) ||
             patterns_match(patterns, variable->key)))
            array_push(ctx->arena, &variables, *variable);
    return variables;
}

/* A host that shares the directory, or that has had this bundle before, needs no copy. */
static bool bundle_send(Cluster *cluster, const char *bundle, const Project *project)
{
    Arena *arena = cluster->ctx->arena;
    const char *sums = path_join(arena, store_path(arena, project), BUNDLE_SUMS),
               *own = digest_file(arena, sums);
    bool *lacks = arena_new(arena, bool, cluster->host_count);
    cluster_await(cluster);
    hosts_each (node, cluster)
        node_request(node, MESSAGE_INSPECT, PAIRS({"file", sums}));
    cluster_await(cluster);
    hosts_each (node, cluster)
        lacks[node - cluster->nodes.items] =
            !text_equal(own, pairs_get(payload_pairs(arena, node->answer, "file"), sums));
    report(cluster->ctx, EVENT_STAGE, "Sending %s to the hosts that lack it", path_name(bundle));
    return file_send_to(cluster, lacks, (Pair){BUNDLE, text_or(path_real(arena, bundle), bundle)});
}

static const Outcome *hosts_sync(Cluster *cluster, const UpOptions *options, const Up *up)
{
    Arena *arena = cluster->ctx->arena;
    FanOut fan_out = {
        {.variables = variables_forwarded(cluster, installer_variables(cluster->ctx))}, true, true};
    strings_add(arena, &fan_out.command.arguments, "agent", "up", up->inputs.project.directory,
                text_format(arena, "%u", up->generation.number),
                options->cpu_check ? "cpu-check" : "-", options->no_doctor ? "no-doctor" : "-");
    if (up->inputs.request.target)
        strings_add(arena, &fan_out.command.arguments,
                    text_format(arena, "target=%s", up->inputs.request.target));
    Strings names = STRINGS("dodai.yaml", "dodai.lock");
    array_each (name, names)
        payload_add(arena, &fan_out.files, *name,
                    file_read(arena, generation_file(arena, &up->generation, *name)));
    if (up->inputs.spec.from.value)
        payload_add(arena, &fan_out.files, FLAT_SPEC, up->inputs.flat);
    const char *spec = generation_file(arena, &up->generation, "dodai.yaml");
    struct stat status;
    if (stat(path_more_private(spec, options->bundle), &status) == 0 && !(status.st_mode & S_IROTH))
        payload_add(arena, &fan_out.files, PRIVATE, "yes");
    payload_add(arena, &fan_out.files, STAMP, generation_stamp(arena, &up->generation));
    payload_add(arena, &fan_out.files, CODE, code_describe(arena, &up->generation));
    report(cluster->ctx, EVENT_STAGE, "Bringing the hosts to generation %u", up->generation.number);
    return fan_out_run(cluster, &fan_out);
}

static HostReport report_of(Arena *arena, const ClusterNode *node, const Outcome *outcome)
{
    Pairs details = PAIRS({"installed", "installed and checked"}, {"current", "up to date"},
                          {"shared", "shares the directory"});
    if (node->is_local)
        return (HostReport){node->name, "local", "this machine"};
    if (!outcome->output)
        return (HostReport){node->name, "unreachable", "not reached", true};
    const char *answer = text_trim(arena, outcome->output), *state = text_until(arena, answer, " "),
               *target = text_between(arena, answer, " ", "\n"),
               *detail = pairs_get(details, state);
    if (!outcome->status && detail)
        return (HostReport){node->name, state,
                            target ? text_format(arena, "%s, for the target %s", detail, target)
                                   : detail};
    const char *error = text_between(arena, outcome->errors, "error: ", "");
    return (HostReport){node->name, "failed",
                        text_or(error, text_after(answer, TAKEN)
                                           ? "another dodai is at work there"
                                           : exit_status_describe(arena, outcome->status)),
                        true};
}

static void failures_report(Arena *arena, ClusterReport *result)
{
    HostGroups groups = {0};
    array_each (report, result->reports)
        if (text_equal(report->state, "failed")) {
            host_groups_add(arena, &groups, report->detail, report->host);
            report->detail = text_until(arena, report->detail, "\n");
        }
    array_each (group, groups) {
        Strings lines = text_split(arena, group->value, "\n");
        Finding *finding = findings_add(
            arena, &result->findings, "host-install-failed", SEVERITY_ERROR, "on %s: %s",
            hosts_prose(arena, group->hosts), text_until(arena, group->value, "\n"));
        for (size_t i = 1; i < lines.count; i++) {
            const char *hint = text_after(lines.items[i], "hint: ");
            array_push(arena, hint ? &finding->fix : &finding->evidence,
                       text_or(hint, lines.items[i]));
        }
    }
}

/* A host's warnings say, among other things, where it has kept a file that was replaced. */
static void warnings_report(const Cluster *cluster, const Outcome *outcome)
{
    Arena *arena = cluster->ctx->arena;
    HostGroups groups = {0};
    hosts_each (node, cluster) {
        Strings lines = text_split(
            arena, text_replace(arena, text_or(outcome++->errors, ""), "\n  ", " "), "\n");
        array_each (line, lines)
            if (text_after(*line, "warning: "))
                host_groups_add(arena, &groups, text_after(*line, "warning: "), node->name);
    }
    array_each (group, groups)
        report(cluster->ctx, EVENT_WARNING, "on %s: %s", hosts_prose(arena, group->hosts),
               group->value);
}

/* Installs the generation on all hosts. If some already use its number for a different one, `taken`
 * becomes their highest number. */
static bool round_run(Context *ctx, const UpOptions *options, const HostList *host_list,
                      Login login, const Up *up, ClusterReport *result, unsigned *taken)
{
    Cluster cluster;
    if (!cluster_open(ctx, host_list, login, &cluster))
        return false;
    if (options->bundle && !bundle_send(&cluster, options->bundle, &up->inputs.project)) {
        cluster_close(&cluster);
        return false;
    }
    const Outcome *outcome = hosts_sync(&cluster, options, up);
    warnings_report(&cluster, outcome);
    *result = (ClusterReport){0};
    lost_nodes_explain(&cluster, &result->findings);
    hosts_each (node, &cluster) {
        const char *number = text_after(text_or(outcome->output, ""), TAKEN);
        unsigned highest = number ? (unsigned)strtoul(number, NULL, 10) : 0;
        *taken = highest > *taken ? highest : *taken;
        array_push(ctx->arena, &result->reports, report_of(ctx->arena, node, outcome));
        if (array_last(result->reports)->is_bad && result->status != STATUS_FAILED)
            result->status = outcome->status == STATUS_NO ? STATUS_NO : STATUS_FAILED;
        outcome++;
    }
    cluster_close(&cluster);
    failures_report(ctx->arena, result);
    return !interrupts_pending() || fail(ctx, STATUS_FAILED, "interrupted");
}

bool cluster_up(Context *ctx, const UpOptions *options, const Placement *placement, Up *up,
                ClusterReport *result)
{
    Placement placed = *placement;
    HostList host_list;
    unsigned taken = 0;
    placed.needs_hosts = true;
    if (!placement_host_list(ctx, placed, &host_list) || !up_run(ctx, options, up))
        return false;
    if (!up->plan.solution.found || up->upgrade.objections.count)
        return true;
    if (!round_run(ctx, options, &host_list, placed.login, up, result, &taken))
        return false;
    if (!taken)
        return true;
    Generations own = generations_list(ctx->arena, &up->inputs.project);
    array_each (generation, own)
        taken = generation->number > taken ? generation->number : taken;
    report(ctx, EVENT_NOTICE, "a host has another generation %u, so all move on to %u",
           up->generation.number, taken + 1);
    UpOptions again = {{.target = options->request.target, .locked = true},
                       options->kernel,
                       options->cpu_check,
                       options->no_doctor,
                       taken + 1};
    Strings written = up->written;
    UpgradeReport upgrade = up->upgrade;
    if (!up_run(ctx, &again, up))
        return false;
    up->written = written;
    up->upgrade = upgrade;
    return round_run(ctx, options, &host_list, placed.login, up, result, &taken);
}
