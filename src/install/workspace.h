/* What an installer works with: an environment, its project, and the spec's settings. */
#pragma once

#include "base/process.h"
#include "host/host.h"
#include "model/base_python.h"
#include "plan/action.h"

typedef struct {
    Context *ctx;
    const Catalog *catalog;
    const Host *host;
    const char *project; /* commands run here */
    const char *env;
    const char *scratch;
    const char *log;      /* gets the output of a failed command; may be NULL */
    Pairs indexes;        /* the spec's */
    Pairs variables;      /* the spec's `env` */
    Requirements origins; /* packages with their indexes, and their sources as they were written */
    const Target *target; /* that the wheels must suit; NULL for this machine */
    const BasePython *base; /* whose packages the environment is built upon, or NULL */
    bool inherits_bytecode; /* from an earlier environment, so the installer need compile none */
    void **states;          /* see workspace_state() */
} Workspace;

/* Completes a workspace. Copies of it, as for another `env`, share the installers' states. */
Workspace workspace_open(Workspace workspace);
/* Returns an installer's private state, which starts as `size` zero bytes. */
void *workspace_state(const Workspace *workspace, Installer installer, size_t size);
/* Returns the path of the environment's interpreter. */
const char *workspace_python(const Workspace *workspace);
/* Returns the directories for lowering. The installer adds its own fields. */
Destination workspace_destination(const Workspace *workspace);

/* Returns an index's address as an installer needs it: expanded, and absolute if it is a path. */
const char *workspace_address(const Workspace *workspace, const char *address);
/* Returns the addresses of the spec's `extra` or `links` in that form. */
Strings workspace_addresses(const Workspace *workspace, const char *name);

/* Writes a file into the scratch directory, and returns its path or NULL. */
const char *scratch_write(const Workspace *workspace, const char *name, const char *text);
/* Like scratch_write(), but the text stays in this process's memory and the path links to it. */
const char *scratch_write_secret(const Workspace *workspace, const char *name, const char *text);
/* Writes the action's files. Those with a `${NAME}` get its value, and stay off the disk. */
bool action_files_write(const Workspace *workspace, const Action *action);
