/* Builds a venv upon the packages of another interpreter, which stay as they are. uv resolves
 * against a stand-in for each, and the venv gets links to those that it needs. */
#pragma once

#include "install/workspace.h"

/* Constrains each package of the workspace's base to its stand-in. */
bool base_constraints_add(const Workspace *workspace, PackageStep *wheels);
/* Turns a resolved stand-in into the package that it stands for. */
void base_package_settle(const Workspace *workspace, Package *package);
/* Links the base's packages among these into the environment, and leaves the others. */
bool base_packages_link(const Workspace *workspace, Packages *packages);
/* Whether the environment's links still lead to the base's copies of the packages, as those were.
 */
bool base_links_are_current(Arena *arena, const char *env, const BasePython *base,
                            Packages packages);
