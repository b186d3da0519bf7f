#include "plan/action.h"

#include <string.h>

#include "base/file.h"
#include "catalog/index.h"
#include "plan/uv_indexes.h"

const char *action_add_file(Arena *arena, const Destination *to, Action *action, ActionFile file)
{
    array_push(arena, &action->files, file);
    /* uv splits the values of some options at spaces, which the project's path may have. */
    const char *path = path_join(arena, to->work, file.name);
    return text_or(text_after(path, path_join(arena, to->project, "")), path);
}

Pairs python_isolated_variables(Arena *arena)
{
    Pairs variables = {0};
    Strings foreign = STRINGS("PYTHONHOME", "PYTHONPATH", "_PYTHON_SYSCONFIGDATA_NAME",
                              "_CONDA_PYTHON_SYSCONFIGDATA_NAME", "PIP_TARGET", "PIP_PREFIX");
    array_each (name, foreign)
        pairs_set(arena, &variables, *name, NULL);
    pairs_set(arena, &variables, "PYTHONNOUSERSITE", "1");
    pairs_set(arena, &variables, "PYTHONDONTWRITEBYTECODE", "1");
    return variables;
}

static const char *env_python(Arena *arena, const Destination *to)
{
    return path_join(arena, to->env, "bin/python");
}

Action action_create_venv(Arena *arena, const Destination *to, const char *prompt)
{
    Action action = {"create the environment", .done = env_python(arena, to)};
    strings_add(arena, &action.arguments, "uv", "venv", "--quiet", "--no-project", "--python",
                to->python, to->env);
    if (prompt)
        strings_add(arena, &action.arguments, text_format(arena, "--prompt=%s", prompt));
    return action;
}

void action_add_channels(Arena *arena, const Destination *to, Action *action, Strings channels)
{
    const char *aliases;
    Strings names = channels_alias(arena, channels, &aliases);
    strings_add(arena, &action->arguments, "--override-channels");
    array_each (name, names)
        strings_add(arena, &action->arguments, "--channel", *name);
    if (!aliases)
        return;
    /* conda reads each file in this directory, so the user's own can be put beside ours. */
    action_add_file(arena, to, action, (ActionFile){"condarc.d/channels.yml", aliases, true});
    pairs_set(arena, &action->variables, "CONDARC", path_join(arena, to->work, "condarc.d"));
}

Action action_create_conda(Arena *arena, const Destination *to, Strings channels, bool is_strict,
                           Strings specs, Pairs variables)
{
    Action action = {"create the environment", .done = env_python(arena, to)};
    array_each (variable, variables)
        array_push(arena, &action.variables, *variable);
    strings_add(arena, &action.arguments, to->conda, "create", "--yes", "--prefix", to->env);
    action_add_channels(arena, to, &action, channels);
    if (is_strict)
        strings_add(arena, &action.arguments, "--strict-channel-priority");
    if (to->conda_option)
        strings_add(arena, &action.arguments, to->conda_option);
    strings_add_all(arena, &action.arguments, specs);
    return action;
}

void action_add_conda_pins(Arena *arena, Action *action, Strings constraints)
{
    if (!constraints.count)
        return;
    pairs_set(arena, &action->variables, "CONDA_PINNED_PACKAGES",
              strings_join(arena, constraints, "&"));
    /* micromamba and mamba 2 read only this one, as the inside of a YAML list. */
    pairs_set(arena, &action->variables, "MAMBA_PINNED_PACKAGES",
              text_format(arena, "\"%s\"", strings_join(arena, constraints, "\",\"")));
}

/* Adds a file of requirements or names after its option. An empty one is left out. */
static void list_add(Arena *arena, const Destination *to, Action *action, const char *option,
                     const char *name, const char *text)
{
    if (!*text)
        return;
    if (option)
        strings_add(arena, &action->arguments, option);
    text = text_ends(text, "\n") ? text : text_format(arena, "%s\n", text);
    strings_add(arena, &action->arguments,
                action_add_file(arena, to, action, (ActionFile){name, text, true}));
}

static void inputs_add(Arena *arena, const Destination *to, Action *action, const char *option,
                       const char *stem, const PackageStep *wheels)
{
    Buffer text = {arena};
    array_each (page, wheels->pages)
        buffer_format(&text, "--find-links %s\n", *page);
    buffer_add(&text, wheels_render(arena, wheels));
    list_add(arena, to, action, option, text_format(arena, "%s.txt", stem), buffer_text(&text));

    const char *ties = uv_ties_render(arena, to, wheels, &action->variables);
    if (ties && option)
        strings_add(arena, &action->arguments, option);
    if (ties)
        strings_add(arena, &action->arguments,
                    action_add_file(arena, to, action,
                                    (ActionFile){path_join(arena, stem, "pyproject.toml"), ties}));
}

/* uv would follow the project's own choice of builds, and not what dodai.yaml says of its
 * requirements. So it resolves only those, unless there is nothing else to ask it for. */
static bool is_installed_alone(const PackageStep *wheels, const Requirement *line)
{
    return line->is_project && wheels->wanted.count > 1;
}

/* An override also replaces the request's own line, which may pin the version and the build. */
static void override_add(Arena *arena, const PackageStep *wheels, const Requirement *override,
                         Strings *lines)
{
    if (!requirements_find(wheels->wanted, override->name))
        strings_add_once(arena, lines, requirement_for_pip(arena, override));
    array_each (line, wheels->wanted)
        if (text_equal(line->name, override->name))
            strings_add_once(arena, lines, requirement_for_pip(arena, line));
}

void action_add_request(Arena *arena, const Destination *to, Action *action,
                        const PackageStep *wheels, const char *input_option)
{
    if (wheels->exclude_newer)
        strings_add(arena, &action->arguments, "--exclude-newer",
                    text_format(arena, "%sT23:59:59Z", wheels->exclude_newer));
    PackageStep request = *wheels;
    Strings overrides = {0}, excluded = {0};
    request.wanted = request.constraints = (Requirements){0};
    strings_add_all(arena, &excluded, wheels->excluded);
    array_each (line, wheels->wanted)
        /* If another package needs the project, uv must not look for it on an index. */
        if (is_installed_alone(wheels, line))
            array_push(arena, &excluded, line->name);
        else
            array_push(arena, &request.wanted, *line);
    array_each (bound, wheels->constraints)
        if (bound->override == OVERRIDE_REPLACES)
            override_add(arena, wheels, bound, &overrides);
        else if (bound->override == OVERRIDE_REMOVES)
            array_push(arena, &excluded, bound->name);
        else
            array_push(arena, &request.constraints, *bound);
    list_add(arena, to, action, "--constraints", "constraints.txt",
             strings_join(arena, package_step_constraints(arena, &request, PROVIDER_WHEEL), "\n"));
    list_add(arena, to, action, "--overrides", "overrides.txt",
             strings_join(arena, overrides, "\n"));
    list_add(arena, to, action, "--excludes", "excludes.txt", strings_join(arena, excluded, "\n"));
    inputs_add(arena, to, action, input_option, "requirements", &request);
}

static Action install_begin(Arena *arena, const Destination *to)
{
    Action action = {"install the packages"};
    strings_add(arena, &action.arguments, "uv", "pip", "install", "--python",
                env_python(arena, to));
    /* These would install other builds, other sources, or a copy of an editable package. */
    Strings misleading = STRINGS("UV_TORCH_BACKEND", "UV_NO_SOURCES", "UV_NO_EDITABLE");
    array_each (name, misleading)
        pairs_set(arena, &action.variables, *name, NULL);
    return action;
}

static bool is_local(const Package *package)
{
    return package->source && location_is_local(package->source);
}

/* `stem` names its files. */
static Action locked_install(Arena *arena, const Destination *to, PackageStep wheels,
                             Packages packages, const char *stem)
{
    Action action = install_begin(arena, to);
    /* Directories and commits have no hashes, so --require-hashes cannot be used. */
    strings_add(arena, &action.arguments, "--no-deps", "--verify-hashes");
    Strings overruled =
        STRINGS("UV_NO_VERIFY_HASHES", "UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE");
    array_each (name, overruled)
        pairs_set(arena, &action.variables, *name, NULL);

    Buffer exact = {arena};
    action.is_locked = action.is_hashed = true;
    array_each (package, packages) {
        action.is_hashed &= package->hashes.count > 0;
        /* `==1.0` alone would also take 1.0+cpu, whose hash then goes unchecked. */
        if (!package->source)
            buffer_format(&exact, "%s===%s\n", package->name, package->version);
        /* uv goes by time stamps to tell whether a path still holds what it has cached. */
        if (is_local(package))
            strings_add(arena, &action.arguments, "--reinstall-package", package->name);
    }
    wheels.locked = packages;
    inputs_add(arena, to, &action, "-r", stem, &wheels);
    list_add(arena, to, &action, "--constraints", "exact.txt", buffer_text(&exact));
    return action;
}

/* setuptools would pack whatever an earlier build has left in the directory's own `build`. */
static Action directory_install(Arena *arena, const Destination *to, const PackageStep *wheels,
                                Package *package)
{
    const char *stem = text_format(arena, "local-%s", package->name),
               *config = text_format(arena, "%s.cfg", stem);
    Action action = locked_install(arena, to, *wheels, (Packages){package, 1}, stem);
    action_add_file(
        arena, to, &action,
        (ActionFile){config, text_format(arena, "[build]\nbuild_base = %s/objects/%s\n",
                                         text_replace(arena, to->work, "%", "%%"), package->name)});
    pairs_set(arena, &action.variables, "DIST_EXTRA_CONFIG", path_join(arena, to->work, config));
    return action;
}

Actions actions_install_wheels(Arena *arena, const Destination *to, const PackageStep *wheels)
{
    Actions actions = {0};
    if (wheels->wanted.count && !wheels->locked.count) {
        array_push(arena, &actions, install_begin(arena, to));
        action_add_request(arena, to, actions.items, wheels, "-r");
        array_each (line, wheels->wanted)
            if (is_installed_alone(wheels, line)) {
                array_push(arena, &actions, install_begin(arena, to));
                strings_add(arena, &array_last(actions)->arguments, "--no-deps", "--editable",
                            line->source);
            }
    }
    Packages files = {0}, directories = {0};
    array_each (package, wheels->locked) {
        /* Every local file is locked by its hash. */
        bool is_directory = is_local(package) && !package->editable && !package->hashes.count;
        array_push(arena, is_directory ? &directories : &files, *package);
    }
    if (files.count)
        array_push(arena, &actions, locked_install(arena, to, *wheels, files, "locked"));
    array_each (directory, directories)
        array_push(arena, &actions, directory_install(arena, to, wheels, directory));
    return actions;
}

Action action_install_into(Arena *arena, const Destination *to, const char *directory,
                           Strings requirements, Strings excluded)
{
    Action action = install_begin(arena, to);
    strings_add(arena, &action.arguments, "--target", directory);
    list_add(arena, to, &action, "--excludes", "present.txt", strings_join(arena, excluded, "\n"));
    if (requirements.count)
        strings_add(arena, &action.arguments, "--");
    strings_add_all(arena, &action.arguments, requirements);
    return action;
}

Action action_check(Arena *arena, const Destination *to, const char *script, const char *device,
                    Strings modules)
{
    Action action = {"check the environment"};
    strings_add(arena, &action.arguments, env_python(arena, to), script, device);
    strings_add_all(arena, &action.arguments, modules);
    return action;
}
