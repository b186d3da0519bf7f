/* Finds the pyproject.toml files around a project: the root of its uv workspace, the workspace's
 * members, and local dependencies. `files` caches them by path, so that each is parsed once. */
#pragma once

#include "base/map.h"
#include "spec/node.h"

typedef struct PyProject PyProject;

struct PyProject {
    Node root;
    PyProject *workspace; /* the root of the workspace that it is a member of, or NULL */
    Pairs members;        /* each member's directory by its name, once one is asked for */
};

/* Adds a file that is parsed already. */
PyProject *pyproject_add(Arena *arena, Map *files, const Node *root);
/* Returns NULL if the file is missing or invalid. */
PyProject *pyproject_load(Arena *arena, Map *files, const char *path);
/* Returns the name and the directory of each member of the project's workspace. */
Pairs workspace_members(Arena *arena, Map *files, PyProject *project);
