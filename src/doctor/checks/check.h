/* The checks, one to a file, and all that they use. doctor.c has their order, and says how it
 * matters. */
#pragma once

#include "doctor/describe.h"
#include "doctor/remedy/rebuild.h"
#include "doctor/remedy/release.h"
#include "doctor/remedy/remedy.h"
#include "doctor/scan/binaries.h"
#include "doctor/scan/frameworks.h"
#include "doctor/scan/libraries.h"
#include "doctor/scan/packages.h"
#include "doctor/sink.h"

typedef void CheckFunction(const Scan *scan, FindingSink *out);

CheckFunction check_addons, check_compilers, check_cuda, check_cudnn, check_damage, check_driver,
    check_duplicates, check_files, check_gpu_code, check_import_order, check_interpreter,
    check_interruption, check_machine, check_missing, check_mpi, check_numpy, check_pairs,
    check_processes, check_protobuf, check_python_tags, check_requirements, check_shadows,
    check_skew, check_stale, check_symbols, check_versions;
CheckFunction check_allocator, check_moved, check_shared_files, check_unreachable, check_variables,
    check_visible_devices;

/* protobuf.c: reports a generated file that importing `module` reaches, if protobuf refuses it.
 * Returns whether it does. */
bool generated_code_check(const Scan *scan, FindingSink *out, const SiteFile *file,
                          const char *module);
#define PROTOBUF_IMPLEMENTATION "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"

/* requirements.c: returns the module of the absent distribution `name` that the package is sure to
 * import, or NULL. */
const char *absent_import(const Scan *scan, const InstalledPackage *package, const char *name);

/* The rest is in common.c, and is shared by several checks. */
Severity row_severity(const Row *row);
/* Returns the program that the environment's own programs would find by that name, or NULL. */
const char *scan_find_program(const Scan *scan, const char *name);
/* Returns the cause for a FAULT_VERSION. */
const char *version_cause(const Scan *scan, const Fault *fault);
/* Offers to reinstall the packages that conda has removed under others. Returns whether it did. */
bool removed_packages_offer(const Scan *scan, FindingSink *out, Finding *finding);
/* Offers the release that goes with the framework, and then the framework that goes with the
 * package. */
void pair_remedies_offer(const Scan *scan, FindingSink *out, Finding *finding,
                         const InstalledPackage *package, const Framework *framework);
/* Offers another release or build of the add-on, and then the provider that it was built for. */
void addon_remedies_offer(const Scan *scan, FindingSink *out, Finding *finding,
                          const InstalledPackage *addon, const InstalledPackage *provider);
/* Lets `fix` search the releases of both sides, if the package came from an index. That is also the
 * advice if there is no other. */
void search_offer(const Scan *scan, FindingSink *out, Finding *finding,
                  const InstalledPackage *package, const InstalledPackage *partner);
/* Offers a build of the package for this Python and processor. */
void python_remedies_offer(const Scan *scan, FindingSink *out, Finding *finding,
                           const InstalledPackage *package);
/* Adds the evidence and the fix for a library that lacks a symbol version which `user` needs. */
void old_library_advise(const Scan *scan, FindingSink *out, Finding *finding,
                        const Loaded *provider, const char *version, const InstalledPackage *user);
/* Whether a distribution that is not installed would have that module, by the usual ways to name
 * one, as in pyyaml, python-dateutil and protobuf's row of modules.tsv. */
bool distribution_may_provide(const Scan *scan, Table modules, const char *name,
                              const char *module);
