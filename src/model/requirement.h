/* One requested package, from a user or from a row of the catalog. */
#pragma once

#include "base/context.h"
#include "model/provider.h"
#include "model/version.h"

enum {
    REQUIREMENT_LENGTH_LIMIT = 8192
};

/* The `index` of a requirement that no index may serve. */
#define INDEX_NONE "-"

/* What a constraint does to other packages' requirements of its name. */
typedef enum {
    OVERRIDE_NONE,
    OVERRIDE_REPLACES,
    OVERRIDE_REMOVES,
} Override;

typedef struct {
    const char *name;    /* normalised, as package_name_normal() does */
    const char *spelled; /* only lower-cased, since conda distinguishes `_` from `-` */
    const char *extras;  /* "cuda12" in jax[cuda12] */
    Range range;
    const char *marker; /* the condition after `;` */
    const char *source; /* an address or a path, in place of an index */
    bool editable;
    const char *build; /* a build of the catalog, such as cu126, or a conda pattern */
    Provider provider;
    const char *variants;
    Pairs options;
    const char *index;   /* the one index that may serve it, by name */
    const char *channel; /* likewise, the one channel of conda's */
    Strings hashes;      /* the SHA-256 of each acceptable file; empty accepts any */
    bool skips_import;   /* `up` does not import it */
    Location where;
    bool is_constraint; /* set by spec_origins() */
    Override override;  /* set by spec_complete() */
    bool is_project;    /* the project itself, whose requirements are lines of the spec */
} Requirement;

typedef ARRAY(Requirement) Requirements;

typedef enum {
    PACKING_NONE,
    PACKING_ZIP,
    PACKING_TAR,
    PACKING_TAR_BZIP2,
    PACKING_TAR_XZ,
} Packing;

/* Returns the name in lower case, with each run of `-`, `_` and `.` as one `-`. */
const char *package_name_normal(Arena *arena, const char *name);

/* Returns a requirement for any version of a package whose name is normalised already. */
Requirement requirement_named(const char *name);
/* Likewise, for the versions that a relation such as "<=" and a version admit. */
Requirement requirement_bounded(Arena *arena, const char *name, const char *relation,
                                const char *version);
/* Reads pip's syntax (`jax[cuda12]>=0.4; python_version>"3.9"`, `name @ URL`, `-e ./directory`) and
 * conda's (`numpy=1.26=py39*`, `numpy 1.26`), which Spack's variants may follow (`fftw 3.3
 * +openmp`). A bare path or address has no name. */
bool requirement_parse(Context *ctx, const char *text, Location where, Requirement *requirement);
/* Like requirement_parse(), for text that is skipped if it is invalid: it reports no error. */
bool requirement_read(Arena *arena, const char *text, Requirement *requirement);
/* Whether the text is a path or an address rather than a name. */
bool requirement_is_location(const char *text);
/* Whether a source is a path on this machine. One that starts with a variable is assumed not to
 * be. */
bool location_is_local(const char *source);
/* Renders it as a line of a requirements file. */
const char *requirement_for_pip(Arena *arena, const Requirement *requirement);
/* Returns `CHANNEL::NAME`, or the name alone if `channel` is NULL. */
const char *conda_name_in_channel(Arena *arena, const char *name, const char *channel);
/* Renders it as a conda match spec. */
const char *requirement_for_conda(Arena *arena, const Requirement *requirement);
/* Returns the build that it asks for, by name or as a version's `+label`, or NULL for any. */
const char *requirement_build(const Requirement *requirement);
/* Returns a `git+` location without its revision and its fragment. `revision` may be NULL. */
const char *location_repository(Arena *arena, const char *location, const char **revision);
/* Returns a `git+` location with its revision replaced. */
const char *location_at(Arena *arena, const char *location, const char *commit);
/* Returns the path that a local location names. */
const char *location_path(Arena *arena, const char *location);
/* Returns the line's name, or else the name that its archive or repository goes by. */
const char *requirement_likely_name(Arena *arena, const Requirement *line);
/* Returns the kind of archive that a path or an address names. */
Packing location_packing(Arena *arena, const char *location);
/* Whether `listed` is for the package that `asked` names, or for its source if it has no name. */
bool requirement_same_package(const Requirement *listed, const Requirement *asked);
/* Returns the first requirement of that name, or NULL. */
Requirement *requirements_find(Requirements list, const char *name);
/* Makes `earlier` ask for what both lines ask for. Fails if they cannot go together. */
bool requirements_merge(Context *ctx, Requirement *earlier, const Requirement *later);
