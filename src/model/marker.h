/* Evaluates the environment markers of PEP 508, such as `python_version < "3.11"`. */
#pragma once

#include "base/map.h"
#include "model/requirement.h"

typedef enum {
    TRUTH_NO,
    TRUTH_UNKNOWN, /* it depends on something that was not given */
    TRUTH_YES,
} Truth;

/* Evaluates a marker for any Linux. Returns false if it is malformed. */
bool marker_on_linux(Arena *arena, const char *marker, Truth *truth);
/* Evaluates a marker for that Python and processor, with no extra. Any of the three may be NULL. */
Truth marker_truth(Arena *arena, const char *marker, const char *python, const char *machine);
/* Like marker_truth(), with that extra chosen. */
Truth marker_truth_with_extra(Arena *arena, const char *marker, const char *python,
                              const char *machine, const char *extra);

/* Returns a marker that holds where a well-formed one does not. */
const char *marker_negate(Arena *arena, const char *marker);
/* Returns a marker that holds where both do. Either may be NULL. */
const char *markers_join(Arena *arena, const char *first, const char *second);

/* Returns those of a package's requirements that surely apply with any of the `extras`, which are
 * joined by commas. They lose their markers. */
Requirements requirements_applying(Arena *arena, Strings texts, const char *extras,
                                   const char *python, const char *machine);

/* Requirements that may apply. Those of one name that certainly apply are merged into one. */
typedef struct {
    Requirements lines;
    Map certain; /* each such name's index in `lines`, as a `size_t *` */
} LineSelection;

/* Adds a line whose marker evaluated to `truth`. Fails if it contradicts an earlier line. */
bool selection_add(Context *ctx, LineSelection *selection, const Requirement *line, Truth truth);
