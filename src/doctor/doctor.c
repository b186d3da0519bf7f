#include "doctor/doctor.h"

#include "catalog/cause.h"
#include "doctor/checks/check.h"
#include "doctor/reports.h"
#include "doctor/scan/read.h"
#include "host/target.h"

static CheckFunction *const checks[] = {
    /* The order of these checks matters: causes stand before their effects. Each may mark a package
     * or a library in the sink as explained, and the later checks then keep quiet about it. */
    check_interruption, check_interpreter, check_duplicates, check_shared_files, check_shadows,
    check_damage, check_driver, check_addons, check_python_tags, check_cudnn, check_versions,
    check_missing, check_unreachable, check_symbols, check_pairs,
    /* These mark nothing and do not read each other's findings, so their order is only that of the
     * report. */
    check_stale, check_numpy, check_protobuf, check_cuda, check_gpu_code, check_import_order,
    check_machine, check_mpi, check_visible_devices, check_allocator, check_variables,
    check_compilers, check_processes, check_files, check_moved,
    /* A failing import is reported only if no error above is about either side. */
    check_skew,
    /* An unmet requirement is reported as a fault only if no other finding explains it. */
    check_requirements};

/* Adds the imports that test a repair and, where the check knew no fix, the cause's general
 * advice. */
static void finding_complete(const Scan *scan, FindingSink *out, Finding *finding)
{
    Cause cause;
    if (finding->package && !finding->imports.count)
        finding->imports = package_test_imports(scan, finding->package);
    if (!finding->fix.count && cause_find(scan->ctx, finding->cause, &cause))
        advice_add(out, finding, "%s", cause.remedy);
}

Diagnosis doctor_examine(const Context *ctx, const DoctorOptions *options, Environment env)
{
    Scan scan;
    FindingSink out = {&scan};
    scan_read(ctx, options, env, &scan);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        checks[i](&scan, &out);
    Findings findings = {0};
    array_each (finding, out.findings) {
        if ((*finding)->severity > SEVERITY_NOTE)
            finding_complete(&scan, &out, *finding);
        array_push(ctx->arena, &findings, **finding);
    }
    Diagnosis diagnosis = {scan.env,
                           findings_ranked(ctx->arena, findings),
                           .target = scan.target,
                           .is_for_host = scan.is_for_host,
                           .host = scan.host,
                           .uses_cuda = scan_uses_cuda(&scan),
                           .has_pip = scan_has_pip(&scan)};
    summary_fill(&scan, &diagnosis);
    diagnosis.installed = *scan.installed;
    if (options->lists_compiled)
        compiled_fill(&scan, &diagnosis);
    if (options->why)
        diagnosis.routes = routes_find(&scan, options->why);
    if (options->wants_evidence)
        diagnosis.evidence = evidence_collect(&scan, &out);
    stamp_store(scan.stamp);
    return diagnosis;
}

bool diagnose(Context *ctx, const char *named, const TargetSpec *described, DoctorOptions options,
              Diagnosis *diagnosis)
{
    Environment env;
    Target target;
    Catalog catalog = catalog_load(ctx);
    options.catalog = &catalog;
    if (described->gpu.value || described->driver.value) {
        Host host = host_probe_devices(ctx, &catalog, !described->gpu.value);
        target = host_target(ctx->arena, &host);
        if ((!described->gpu.value && !host_gpu_check(ctx, &host)) ||
            !target_apply_spec(ctx, &catalog, described, &target))
            return false;
        options.described = &target;
    }
    if (!env_locate(ctx, named, &env))
        return false;
    *diagnosis = doctor_examine(ctx, &options, env);
    return true;
}
