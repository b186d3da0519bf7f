/* The state of the loop in resolve.c, and the constraints that it adds to the solver's query. */
#pragma once

#include "install/installer.h"
#include "up/release_search.h"
#include "up/resolve.h"

/* How firmly the installer is kept from a package's later releases. */
typedef enum {
    HOLD_NONE,
    HOLD_PREFERENCE, /* it may take one if it must */
    HOLD_CEILING,
    HOLD_EXCLUSION, /* no release fits, so what depends on the package must do without it */
} Hold;

/* The release that dodai has picked of a package outside the catalog; see up/picks.h. */
typedef struct {
    Requirement asked;
    JudgedRelease release;
    Hold hold;
    const char *reason;    /* why it is not the newest: "0.36.0 needs CUDA 13, and so driver 580" */
    bool is_named;         /* by the spec; otherwise it is a dependency */
    bool is_absent;        /* the installer has last resolved the packages without it */
    bool is_exhausted;     /* no release that fits has been found */
    bool is_held_by_facts; /* and not merely by the installer's own choice */
    bool may_be_built;     /* another package needs a release that has only a source */
} Pick;

typedef ARRAY(Pick) Picks;

typedef struct {
    Context *ctx;
    Workspace *workspace;
    const Inputs *inputs;
    Plan *plan;
    ResolveMode mode;
    Spec spec;       /* the inputs', with providers settled */
    Spec selected;   /* the lines of it that apply to the stack of this round */
    bool has_floors; /* `spec` has more constraints than the plan was solved with */
    bool has_asked;  /* the installer for a resolution */
    size_t pythons_refused;
    Error first_refusal; /* which is the answer if no way around it is found */
    Conflict conflict;   /* a better answer in that case, if it has sentences */

    Judge judge;
    Picks picks;
    const char *picks_python; /* the series that they are for */
    size_t picks_restarts;
    bool picks_are_loose; /* the installer may take earlier releases, and gets no further wheels */
    Strings prebuilt_sought; /* the packages whose own pages have been searched */
} Resolver;

typedef enum {
    ROUND_DONE,
    ROUND_AGAIN, /* the query has changed */
    ROUND_FAILED,
    ROUND_CONFLICT, /* the resolver has it */
} Round;

Stack *resolver_stack(const Resolver *resolver);
Purpose resolver_purpose(const Resolver *resolver);
/* Returns the judge of wheels, made ready for this round's stack. */
Judge *resolver_judge(Resolver *resolver);
/* Returns the request to the installer for this round's stack. */
ResolveRequest resolver_request(const Resolver *resolver);
/* Returns the packages whose versions are kept where they can be. */
Packages resolver_preferred(const Resolver *resolver);
/* Returns the first framework of this round's stack, or NULL. */
const Choice *resolver_framework(const Resolver *resolver);
/* A package with wheels for the Python before this one has not caught up yet, and compiling it
 * would most likely fail. So this goes back one Python, unless that rules the stack out. */
bool python_step_back(Resolver *resolver, Packages packages);
/* Adds a bound such as `<=2.9` on a component. */
void query_bound(Arena *arena, Query *query, const char *name, const char *relation,
                 const char *version);
/* Adds a component to the stack. Returns false if the stack or the query has it already. */
bool resolver_require(const Resolver *resolver, const char *name);

Pick *picks_find(Picks picks, const char *name);
/* Whether the rest of the stack must meet the needs of a pick. */
bool pick_binds(const Pick *pick);
/* Returns NVIDIA's wheels that the picks need and do not ask for. */
Requirements picks_libraries(const Resolver *resolver);
/* Whether the installer's error says that some package depends on this one. */
bool error_names_dependency(Arena *arena, const Error *error, const char *name);
