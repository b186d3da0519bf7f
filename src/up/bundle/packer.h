/* Gathers the files of a bundle. Each part has a source file of its own. */
#pragma once

#include "base/json.h"
#include "install/workspace.h"
#include "up/bundle/archive.h"
#include "up/plan.h"

typedef struct {
    Context *ctx;
    const Inputs *inputs;
    const Plan *plan;
    const Stack *stack;
    const Workspace *workspace; /* its target is the stack's */
    const char *output;         /* the real path of the bundle */
    BundleFiles files;
    Map names; /* of the files */
    BundleManifest manifest;
    json_t *channel;          /* conda's record of each package, by the name of its file */
    const char *micromamba;   /* one that runs on this machine, once it is found */
    const char *most_private; /* of the user's files that it holds, or of their directories */
} Packer;

/* packer.c */
/* Adds a file, unless one of that name is there. */
void packer_add(Packer *packer, BundleFile file);
bool packer_add_text(Packer *packer, const char *name, const char *text);
/* Returns where a file of that name can lie until it is packed, and creates its directory. */
const char *packer_path(const Packer *packer, const char *name);
/* Notes that a file needs this glibc, which may be NULL. */
void packer_need_glibc(Packer *packer, const char *glibc);

typedef struct {
    const char *name; /* in the bundle */
    const char *address;
    Strings hashes; /* of which it must have one, if there are any */
    /* The results: */
    const char *path, *sha256;
    Error error;
} Download;

typedef ARRAY(Download) Downloads;

/* Gets the files, several at a time, and adds them. An address may be a path. */
bool packer_download(Packer *packer, Downloads downloads);

/* wheels.c */
/* Adds the files of the locked wheels, and what it takes to build those that are sources. */
bool wheels_pack(Packer *packer);
/* Adds the packages that meet these requirements on the target, except for the `excluded`. */
bool requirements_pack(Packer *packer, Strings requirements, Strings excluded);

/* sources.c */
/* Adds a locked package that comes from no index. */
bool source_pack(Packer *packer, const Package *package);
/* Adds what uv needs to build a source archive on this machine's disk. */
bool archive_backend_pack(Packer *packer, const Package *package, const char *path);
/* Adds a gzipped archive of a directory. */
bool tree_pack(Packer *packer, const char *name, const char *tree);

/* project.c */
/* Adds the spec, the files that it was read from, and the lock. */
bool project_pack(Packer *packer, const char *lock_text);
/* Returns the path from the project to a local source, or NULL if that lies outside it. */
const char *project_relative(const Packer *packer, const char *source);
/* Returns the name in the bundle for such a path. */
const char *project_member(Arena *arena, const char *relative);
/* Adds a file or a directory of the project. */
bool project_source_pack(Packer *packer, const char *relative);
/* Returns the paths, from a package's directory, of the files that a bundle takes, and notes the
 * most private of them. */
Strings directory_files(Packer *packer, const char *directory);
/* Returns the text of a file that names indexes without its secrets, or NULL if it has none. */
const char *file_redact(const Packer *packer, const char *path);

/* conda.c */
bool conda_pack_locked(Packer *packer);
/* Adds the packages that meet these specs on the target. */
bool conda_pack(Packer *packer, Strings specs);
/* If any package was added, adds the channel's index and micromamba. */
bool conda_pack_channel(Packer *packer);

/* programs.c */
/* Whether the program needs nothing but the C library, and runs on that machine. */
bool program_is_portable(Arena *arena, const char *path, const Target *target);
/* Adds a portable program. */
void program_pack(Packer *packer, const char *name, const char *path);
void dodai_pack(Packer *packer);
bool uv_pack(Packer *packer);
/* Adds the stack's Python for a virtual environment, or warns that it cannot be had. */
void python_pack(Packer *packer);

/* builds.c */
/* Adds the source and the tools of each add-on, and the compilers that packages call later. */
bool builds_pack(Packer *packer);
