#include "spec/overrides.h"

#include "model/marker.h"

static bool may_apply(Arena *arena, const Requirement *override)
{
    return marker_truth(arena, override->marker, NULL, NULL) != TRUTH_NO;
}

/* A package keeps its own source, and all that the spec says besides its version. */
static Requirement line_overridden(Arena *arena, Requirement line, const Requirement *override)
{
    line.marker = markers_join(arena, line.marker, override->marker);
    if (line.source && (!override->source || text_equal(line.source, override->source)))
        return line;
    /* Hashes belong to one version's files. */
    const Version *pin = range_pin(&line.range);
    if (override->source || override->hashes.count ||
        (pin && !range_admits(&override->range, pin, pin->local)))
        line.hashes = override->hashes;
    line.range = override->range;
    line.source = override->source;
    line.editable = line.is_project = false;
    line.index = override->source ? NULL : text_or(override->index, line.index);
    line.extras = text_or(override->extras, line.extras);
    line.where = override->where;
    return line;
}

static bool has_line(Requirements lines, const Requirement *line)
{
    array_each (other, lines)
        if (text_equal(other->name, line->name) && text_equal(other->marker, line->marker))
            return true;
    return false;
}

static Requirements lines_overridden(Arena *arena, const Spec *spec, Requirements applying,
                                     Requirements lines)
{
    Requirements result = {0};
    array_each (line, lines) {
        /* The line itself stays where no override applies, unless they all rule out Linux. */
        Requirement rest = *line;
        bool has_rest = requirements_find(applying, line->name) ||
                        !requirements_find(spec->overrides, line->name);
        array_each (override, applying) {
            if (!text_equal(override->name, line->name))
                continue;
            Requirement replaced = line_overridden(arena, *line, override);
            if (!has_line(result, &replaced))
                array_push(arena, &result, replaced);
            has_rest &= override->marker != NULL;
            if (has_rest)
                rest.marker =
                    markers_join(arena, rest.marker, marker_negate(arena, override->marker));
        }
        if (has_rest)
            array_push(arena, &result, rest);
    }
    return result;
}

void overrides_apply(Arena *arena, Spec *spec)
{
    Requirements applying = {0};
    array_each (override, spec->overrides)
        if (may_apply(arena, override))
            array_push(arena, &applying, *override);
    spec->packages = lines_overridden(arena, spec, applying, spec->packages);
    const Spec written = *spec;
    spec->targets.count = spec->targets.capacity = 0; /* so that it grows into a copy */
    array_each (target, written.targets)
        array_push(arena, &spec->targets,
                   (NamedTarget){target->name, target->machine,
                                 lines_overridden(arena, spec, applying, target->packages)});

    spec->constraints.capacity = 0; /* so that it grows into a copy */
    array_each (override, applying) {
        override->override = OVERRIDE_REPLACES;
        array_push(arena, &spec->constraints, *override);
    }
    array_each (override, spec->overrides)
        if (!requirements_find(applying, override->name))
            array_push(arena, &spec->constraints,
                       (Requirement){override->name, override->spelled, .range = {""},
                                     .where = override->where, .override = OVERRIDE_REMOVES});
}
