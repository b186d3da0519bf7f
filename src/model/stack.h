/* A stack: the chosen version of every layer. Once its packages are resolved, it is the lock. */
#pragma once

#include "model/requirement.h"
#include "model/spack.h"
#include "model/target.h"

/* One layer: a component of the catalog, or another package that the spec names. */
typedef struct {
    const char *name;
    const char *version;
    const char *build;
    Provider provider;
    const char *why;
    const char *package;         /* its name for the installer, if one installs it by name */
    const char *version_package; /* the package whose version is its own, where that is another */
    const char *index; /* the vendor's index that it comes from; unset for the user's own */
    const char *page;  /* its page under that index, if it is not the index's usual one */
    const char *check; /* what the smoke test imports, if anything: a module, or @PACKAGE */
    bool is_unlisted;  /* the catalog lacks its release; the lock does not keep this */
    bool is_member;    /* `package` is a member of the family `name`; nor does it keep this */
    /* What it needs of a machine: */
    const char *gpu_code;
    const char *driver;     /* the oldest driver that runs it */
    const char *ptx_driver; /* the oldest driver that compiles its PTX */
    const char *glibc;
    bool is_named; /* it is here only since the spec names it; see up/named.h */
} Choice;

/* The wheel of a release that the installer would take. */
typedef struct {
    const char *address; /* or its path; NULL if the release has none */
    const char *sha256;
    uint64_t size; /* 0 if the index does not tell */
    bool is_pure;
    bool has_pure_twin; /* the release also has a wheel without compiled code */
} WheelFile;

/* One locked package. */
typedef struct {
    const char *name;
    const char *version;
    const char *build;
    Provider provider;  /* wheel, conda or spack */
    Strings hashes;     /* the SHA-256 of each acceptable file */
    const char *source; /* in place of an index: a directory, an archive or a git commit */
    bool editable;
    const char *index;        /* the name of the index that the spec ties it to */
    const char *channel;      /* likewise, the name of conda's channel */
    const char *glibc;        /* the oldest glibc on which one of its files runs */
    const char *revision;     /* the branch, tag or commit that a git source was asked for */
    const char *requirements; /* a digest of what a local directory says that it needs */
    const char *needs;        /* a digest of the packages that it needed once it was built */
    /* The lock keeps none of these: */
    const char *address; /* of the source archive, if the resolver found no wheel */
    WheelFile wheel;
    const char *uploaded; /* the date, if the index tells it */
} Package;

typedef ARRAY(Package) Packages;

/* The file in its .dist-info that says what dodai built a package against, and how. */
#define BUILD_RECORD "dodai.json"

/* A package that a recipe compiles. */
typedef struct {
    Requirement asked; /* with its source and its options */
    const char *version;
    const char *tag; /* of its vendor's repository */
    /* Once it is pinned, one of these, unless it comes from a directory: */
    const char *sha256, *commit;
    const char *revision, *requirements, *needs; /* as in Package */
    /* Once it is built: */
    Strings patches; /* the hashes of the applied patches */
    Strings against; /* the frameworks that it was compiled against */
    Strings brings;  /* the packages that were installed only for it */
    /* The lock keeps none of these: */
    bool is_optional; /* the stack can do without it */
    bool was_cached, was_left_out;
} Build;

typedef ARRAY(Build) Builds;

/* What one installer is asked for. */
typedef struct {
    Requirements packages;
    Requirements constraints;
} InstallRequest;

typedef struct {
    const char *name; /* of its target, where the spec has `targets` */
    const char *spec_digest;
    const char *indexes_digest; /* may be unset */
    Installer installer;
    Target target;
    bool uses_gpu; /* its frameworks are meant to compute on the target's GPU */
    const char *exclude_newer;
    const char *foreign_digest; /* of the other tool's lock that it was resolved beside, or NULL */
    ARRAY(Choice) choices;
    Pairs variables;     /* variables that its packages need, unless the user sets them */
    Strings unreachable; /* the indexes that it was solved without */
    Strings notices;
    Builds builds; /* in the order in which they are made */
    SpackPlan spack;
    /* Until it is resolved: */
    Range python; /* the interpreters that will do */
    InstallRequest wheels;
    InstallRequest conda;
    /* Afterwards: */
    Packages packages;
    Strings overridden; /* "A needs B" for each requirement that uv's settings have replaced */
} Stack;

typedef ARRAY(Stack) Stacks;

/* Returns the stack of that target, or with no name the stack that has none, or NULL. */
const Stack *stacks_find(Stacks stacks, const char *name);
Strings stacks_names(Arena *arena, Stacks stacks);
Choice *stack_choice(const Stack *stack, const char *name);
/* Like stack_choice(), but finds a family by the name of its member too. */
Choice *stack_choice_for(const Stack *stack, const char *package);
/* Choices are listed from the top of the stack down, so this one becomes the first. */
void stack_add_on_top(Arena *arena, Stack *stack, Choice choice);
/* Changes each line for a family, such as cupy, into one for the stack's member of it. */
void stack_name_members(const Stack *stack, Requirements lines);
/* Returns the release of Python for which the stack's markers are evaluated. */
const char *stack_python(Arena *arena, const Stack *stack);
/* Reduces the list to the lines that apply to the stack's Python and processor. */
bool stack_select(Context *ctx, const Stack *stack, Requirements *list);
/* Whether a marker, which may be NULL, surely holds for the stack when that extra is chosen. */
bool stack_marker_holds(Arena *arena, const Stack *stack, const char *marker, const char *extra);
/* A wheel may have the name of an unrelated package of conda's or Spack's, as xxhash does, and a
 * list may hold both. This finds only the kind that `provider` stands for. */
const Package *packages_find_from(Packages packages, const char *name, Provider provider);
/* Whether they have that package in its version and with its hashes. What is built, or comes from a
 * directory or from the system, has no hash to go by, and is never the same. */
bool packages_have_same_files(Arena *arena, Packages packages, const Package *package);
/* Returns the wheel or build of that name, or else conda's or Spack's package. */
const Package *packages_find(Packages packages, const char *name);
/* Returns what stands in `others` for a package of `own`, even if its provider has changed. */
const Package *package_counterpart(const Package *package, Packages own, Packages others);
/* Returns the package that a component is installed as, or NULL. */
const Package *choice_package(const Choice *choice, Packages packages);
/* Renders a package as a line of a requirements file. */
const char *package_for_pip(Arena *arena, const Package *package);
/* Returns `name==version` for each package. */
Strings packages_pinned(Arena *arena, Packages packages);
/* Returns the names and versions of its packages and its builds. */
Packages stack_contents(Arena *arena, const Stack *stack);
Build *builds_find(Builds builds, const char *name);
/* A build with no package name yet is named after its directory or repository. */
Build build_of(Arena *arena, Requirement asked);
/* "horovod 0.28.1" */
const char *build_describe(Arena *arena, const Build *build);
/* "torch 2.9.1 (cu128)" */
const char *choice_describe(Arena *arena, const Choice *choice);
/* Describes Python and the components that are importable or `asked` for, and then the other named
 * packages in the order of the alphabet. */
Strings stack_describe(Arena *arena, const Stack *stack, Requirements asked);
/* Returns the memory that one of Spack's compile jobs may need. */
unsigned spack_job_gigabytes(const Stack *stack);
/* Returns a sentence for each reason why the stack does not fit `machine`. */
Strings stack_incompatibilities(Arena *arena, const Stack *stack, const Target *machine);
