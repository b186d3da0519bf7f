#include "up/own_files.h"

#include "base/file.h"

const char *own_file_text(Arena *arena, const char *path)
{
    enum {
        LIMIT = 64 << 20
    };
    return file_try_read_input(arena, path, LIMIT);
}

static const char *copy_text(Arena *arena, const Generation *generation, const char *name)
{
    return generation ? own_file_text(arena, generation_file(arena, generation, name)) : NULL;
}

bool spec_is_to_be_saved(Arena *arena, const Inputs *inputs, const Generation *current)
{
    const char *present = inputs->spec_as_read;
    if (!inputs->imported || !present)
        return inputs->yaml != NULL;
    return text_equal(present, inputs->yaml) ||
           (current && current->spec_imported &&
            text_equal(present, copy_text(arena, current, "dodai.yaml")));
}

UserFiles own_files_changed(Context *ctx, const Inputs *inputs, const Generation *current,
                            UserFile *spec, UserFile *lock, Strings *written)
{
    Arena *arena = ctx->arena;
    UserFiles files = {0};
    if (spec && !text_equal(spec->text, inputs->spec_as_read)) {
        strings_add(arena, &spec->replaceable, inputs->spec_as_read);
        spec_secrets_report(ctx, spec->text);
        array_push(arena, &files, *spec);
    } else if (!text_equal(inputs->spec_as_read, own_file_text(arena, inputs->project.spec))) {
        report(
            ctx, EVENT_WARNING,
            "dodai.yaml was edited meanwhile, and is left as it is; `dodai up` follows the edit");
    }
    if (!text_equal(lock->text, inputs->lock_as_read)) {
        /* Under another file, the lock is not this spec's to update. */
        strings_add(arena, &lock->replaceable,
                    inputs->imported ? copy_text(arena, current, "dodai.lock")
                                     : inputs->lock_as_read);
        array_push(arena, &files, *lock);
    }
    array_each (file, files)
        if (user_file_state(ctx, file) != USER_FILE_SAME)
            array_push(arena, written, path_name(file->path));
    return files;
}
