#include "spec/redact.h"

#include "base/quote.h"
#include "base/secret.h"
#include "spec/node.h"

/* It goes from the last setting to the first, so that the offsets of the rest still hold. */
static const char *settings_redact(Arena *arena, const char *text, const char *section)
{
    Node root;
    Nodes settings = yaml_parse(&(Context){arena}, text, section, &root)
                         ? node_child(&root, section).children
                         : (Nodes){0};
    for (size_t i = settings.count; i--;) {
        Nodes values = node_items(&settings.items[i]);
        for (size_t j = values.count; j--;) {
            const Node *value = &values.items[j];
            const char *public = setting_redact(
                arena, (Pair){text_or(settings.items[i].key, ""), text_or(value->text, "")});
            if (!text_equal(public, value->text))
                text = text_format(arena, "%.*s%s%s", (int)value->start, text,
                                   quote_yaml_text(arena, public), text + value->end);
        }
    }
    return text;
}

const char *spec_text_redact(Arena *arena, const char *path, const char *text)
{
    text = secrets_replace(arena, text);
    return text_matches(text_lower(arena, path), "*.y*ml")
               ? settings_redact(arena, settings_redact(arena, text, "env"), "variables")
               : text;
}
