#include "install/build/source_tree.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/file.h"
#include "spec/node.h"

enum {
    MAX_LINKS = 2, /* to directories, on the way to one file */
    MAX_HASHED_SIZE = 16 << 20,
};

static bool is_build_output(const char *name, bool is_at_top)
{
    return patterns_match(STRINGS("__pycache__", "*.egg-info", "*.so", "*.o", "*.pyc", "*.log"),
                          name) ||
           (is_at_top &&
            patterns_match(STRINGS(".*", "build", "dist", "dodai.yaml", "dodai.lock"), name));
}

/* Lists each file with its hash. A large file that is not code, such as a data set, is listed with
 * its size and time instead. */
static void tree_list(const char *root, const char *relative, int links_left, Buffer *listing,
                      TreeFacts *facts)
{
    Arena *arena = listing->arena;
    Strings names = directory_list(arena, path_join(arena, root, relative));
    if (*relative && (strings_contain(names, "pyvenv.cfg") || strings_contain(names, "conda-meta")))
        return;
    array_each (name, names) {
        const char *inner = *relative ? path_join(arena, relative, *name) : *name;
        const char *path = path_join(arena, root, inner);
        struct stat status;
        if (is_build_output(*name, !*relative) || stat(path, &status) != 0 ||
            (**name == '.' && S_ISDIR(status.st_mode)))
            continue;
        facts->has_cuda_code |= text_ends(*name, ".cu");
        int left = links_left - (S_ISDIR(status.st_mode) && path_link_target(arena, path));
        if (S_ISDIR(status.st_mode) && left >= 0)
            tree_list(root, inner, left, listing, facts);
        else if (S_ISREG(status.st_mode) &&
                 (name_is_code(*name) || status.st_size <= MAX_HASHED_SIZE))
            buffer_format(listing, "%s %s\n", inner, text_or(digest_file(arena, path), ""));
        else
            buffer_format(listing, "%s %lld %lld\n", inner, (long long)status.st_size,
                          (long long)status.st_mtime);
    }
}

TreeFacts tree_scan(Arena *arena, const char *directory)
{
    Arena scratch = {0};
    Buffer listing = {&scratch};
    TreeFacts facts = {0};
    tree_list(directory, "", MAX_LINKS, &listing, &facts);
    facts.digest = digest_text(arena, buffer_text(&listing));
    arena_free(&scratch);
    return facts;
}

bool name_is_code(const char *name)
{
    return patterns_match(STRINGS("*.py", "*.pyx", "*.pxd", "*.c", "*.cc", "*.cpp", "*.cxx", "*.cu",
                                  "*.cuh", "*.h", "*.hh", "*.hpp", "*.inl", "*.inc", "*.rs",
                                  "*.pyi", "*.f", "*.f90", "*.cmake", "CMakeLists.txt",
                                  "pyproject.toml", "setup.cfg"),
                          name);
}

bool tree_has_word(Arena *arena, const char *directory, Strings words)
{
    Strings names = STRINGS("setup.py", "pyproject.toml", "CMakeLists.txt");
    array_each (name, names) {
        const char *text = file_read_regular(arena, path_join(arena, directory, *name));
        array_each (word, words)
            if (text && strstr(text, *word))
                return true;
    }
    return false;
}

/* Whether a variable differs from one shell or job to the next, or is covered by the toolchain. */
static bool is_incidental(const char *name)
{
    return patterns_match(STRINGS("_", "*PATH", "HOME", "USER", "LOGNAME", "PWD", "OLDPWD", "SHELL",
                                  "SHLVL", "TERM", "TMP*", "TEMP", "LANG", "LC_*", "HOSTNAME",
                                  "MAX_JOBS", "*_PARALLEL_LEVEL", "VIRTUAL_ENV", "CONDA_*",
                                  "SLURM_*", "CUDA_VISIBLE_DEVICES"),
                          name);
}

Strings tree_variables_read(Arena *arena, const char *directory, Pairs variables)
{
    Strings patterns = STRINGS("*.py", "*.toml", "*.cfg", "*.sh", "Makefile", "meson.build",
                               "build.rs", "CMakeLists.txt", "*/CMakeLists.txt", "*/*.cmake",
                               "*build*/*.py", "*setup*/*.py", "*/*build*.py", "*/*setup*.py"),
            names = {0};
    Arena scratch = {0};
    Buffer scripts = {&scratch};
    array_each (pattern, patterns) {
        Strings paths = directory_glob(&scratch, directory, *pattern);
        array_each (path, paths)
            buffer_format(&scripts, "%s\n", text_or(file_read_regular(&scratch, *path), ""));
    }
    const char *text = buffer_text(&scripts);
    array_each (variable, variables)
        for (const char *at = text; *variable->key && (at = strstr(at, variable->key)); at++) {
            char after = at[strlen(variable->key)];
            if (at > text && strchr("\"'{($", at[-1]) && after != '_' &&
                !isalnum((unsigned char)after) && !is_incidental(variable->key))
                strings_add_once(arena, &names, variable->key);
        }
    arena_free(&scratch);
    return names;
}

/* A file that cannot be read gives none, and the build reports it. */
Strings tree_build_requirements(Arena *arena, const char *directory)
{
    Strings requirements = {0};
    Node root;
    if (!toml_try_read(arena, path_join(arena, directory, "pyproject.toml"), &root))
        return requirements;
    Node listed = node_child(&root, "build-system.requires");
    array_each (each, listed.children)
        if (!text_empty(each->text))
            array_push(arena, &requirements, each->text);
    return requirements;
}
