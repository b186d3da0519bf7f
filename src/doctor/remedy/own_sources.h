/* The packages that have a source of their own, such as a directory or an address. A package of the
 * same name on an index may be anybody's, so no repair takes it. */
#pragma once

#include "catalog/catalog.h"
#include "env/distribution.h"
#include "model/requirement.h"

/* Returns the directory that holds an environment, or that holds its `.dodai`. */
const char *prefix_project_directory(Arena *arena, const char *prefix);
/* Returns each name with its source, from the installers' records and from the files of the project
 * in `directory`. The catalog's components are left out, since their names are known to be safe. */
Pairs own_sources_read(const Context *ctx, const Catalog *catalog, const Installed *installed,
                       const char *directory);
