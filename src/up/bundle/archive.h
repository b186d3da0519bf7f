/* A bundle as a file: a tar archive with a manifest, and with the SHA-256 of each member in its
 * last. docs/reference/bundles.md describes the format. */
#pragma once

#include "base/map.h"
#include "base/tar.h"
#include "model/version.h"
#include "project/project.h"

/* All members but the program lie in one directory. The names below leave that out. */
#define BUNDLE_TOP "dodai-bundle/"
#define BUNDLE_PROGRAM "dodai"
#define BUNDLE_SUMS "SHA256SUMS"
#define BUNDLE_PROJECT "project"     /* the spec, the lock and the local sources */
#define BUNDLE_FLAT_SPEC "from.yaml" /* the spec with its `from` merged in */
#define BUNDLE_TOOLS "bin"           /* uv and micromamba */
#define BUNDLE_PYTHON "python"       /* a mirror of uv's downloads of Python */
#define BUNDLE_WHEELS "wheels"       /* what indexes have served, as a directory of links */
#define BUNDLE_CHANNEL "conda"
#define BUNDLE_SOURCES                                                                             \
    "sources"                 /* NAME/FILE for each package with a source outside the project      \
                               */
#define BUNDLE_TREES "builds" /* the source of each add-on, by its hash or its commit */

typedef struct {
    const char *stack;  /* lock_contents_digest() */
    const char *target; /* its name in the spec, or NULL */
    Version glibc;      /* the oldest on which all the files run; may be unknown */
    bool has_python;
} BundleManifest;

const char *bundle_manifest_render(const BundleManifest *manifest);
bool bundle_manifest_parse(Context *ctx, const char *text, BundleManifest *manifest);

/* A file that is to be packed. */
typedef struct {
    const char *name, *path;
    const char *sha256; /* NULL if it is not known yet */
} BundleFile;

typedef ARRAY(BundleFile) BundleFiles;

/* Writes a new file. Each of the `files` that lies in `scratch` is removed once it is packed. */
bool bundle_write(Context *ctx, BundleFiles files, const char *scratch, const char *path);
/* Whether the file starts as a bundle does. */
bool path_is_bundle(const char *path);

typedef struct {
    const char *path;
    int file;
    TarMembers members;
    const char *sums;
    Map digests; /* from `sums`, by name */
    BundleManifest manifest;
} Bundle;

/* Checks all that the headers, the manifest and the list of hashes tell. The bundle must be closed
 * even if that fails. */
bool bundle_open(Context *ctx, const char *path, Bundle *bundle);
void bundle_close(Bundle *bundle);
/* Returns the member of that name, or NULL. */
const TarMember *bundle_member(const Bundle *bundle, const char *name);
/* Returns a member's text once its hash is checked, or NULL. */
const char *bundle_read_text(Context *ctx, const Bundle *bundle, const char *name);
/* Unpacks one member to a new file, and checks its hash. */
bool bundle_extract_member(Context *ctx, const Bundle *bundle, const TarMember *member,
                           const char *path);
/* Does so for all of them, into a directory. */
bool bundle_extract(Context *ctx, const Bundle *bundle, const char *directory);
/* Returns the names and hashes in a bundle's `sums`. */
Pairs bundle_sums_parse(Arena *arena, const char *sums);
