/* A cause or a recipe in $DODAI_CATALOG, with the patterns and the templates in it. */
#include "../trial.h"
#include "catalog/recipe.h"
#include "explain/rules.h"

enum {
    ONE_IN = 128 /* of the causes is compiled with all the built-in ones, which is slow */
};

static FilterTables tables;

static void stanza_prepare(Context *ctx, const Catalog *catalog)
{
    tables = filter_tables_read(ctx, catalog);
}

/* At each place of the cause's own example, which stands between NULs as a window's text does. */
static void pattern_try(const Trial *trial, const char *text, const char *example, Pairs *values)
{
    Pattern pattern;
    if (!trial_judge(trial, pattern_compile(trial->ctx, text, (Location){0}, &pattern),
                     STATUS_USAGE))
        return;
    size_t size = strnlen(example, 100);
    char *line = arena_new(trial->arena, char, size + 2 * (size_t)TEXT_MARGIN) + TEXT_MARGIN;
    memcpy(line, example, size);
    for (const char *at = line; *at++;) {
        Match match;
        if (!pattern_match(&pattern, at, &match))
            continue;
        demand(match.whole.data >= line && match.whole.size <= strlen(match.whole.data));
        match_fields(trial->arena, &pattern, &match, values);
    }
}

static void rule_try(const Trial *trial, const Cause *cause, Stanza rule)
{
    Context *ctx = trial->ctx;
    Fields fields = {ctx, &tables, .scopes = {rule, cause->shared}};
    Strings variants, names = text_split(trial->arena, trial->text, " \t\n{}?!|:$");
    const char *match = stanza_text(rule, "match");
    if (trial_judge(trial, pattern_variants(ctx, match, (Location){0}, &variants), STATUS_USAGE))
        array_each (variant, variants)
            pattern_try(trial, *variant, stanza_text(cause->shared, "example"), &fields.values);
    /* Every word of the file counts as a field, so that more templates get filled in. */
    for (size_t scope = 0; scope < SCOPE_COUNT; scope++)
        array_each (statement, fields.scopes[scope])
            if (!text_equal(statement->key, "match") &&
                !trial_judge(trial, template_check(ctx, statement, names), STATUS_USAGE))
                return;
    array_each (statement, rule)
        if (!text_equal(statement->key, "match"))
            text_touch(fields_fill(&fields, statement, QUOTE_SHELL));
}

static bool cause_try(const Trial *trial)
{
    Causes added;
    if (!trial_judge(trial, causes_add_overlay(trial->ctx, &added), STATUS_USAGE))
        return false;
    Cause cause = added.items[0];
    array_each (rule, cause.rules)
        rule_try(trial, &cause, *rule);
    return (bytes_hash(trial->bytes, 0) % ONE_IN &&
            !text_after(trial->text, "# compiled with all")) ||
           trial_judge(trial, rule_set_compile(trial->ctx, causes_load(trial->ctx), &(RuleSet){0}),
                       STATUS_USAGE);
}

static bool recipe_try(const Trial *trial)
{
    if (!trial_judge(trial, recipes_add_overlay(trial->ctx), STATUS_USAGE))
        return false;
    Recipe recipe = recipe_load(trial->ctx, "lab");
    Pairs options = PAIRS({"ops", "a b"}), variables = {0};
    trial_judge(
        trial,
        recipe_options_check(trial->ctx, &recipe, &(Requirement){"lab", "lab", .options = options}),
        STATUS_USAGE);
    Fields fields = recipe_fields(trial->ctx, &tables, &recipe, options);
    pairs_set(trial->arena, &fields.values, "version", "2.9.1");
    recipe_variables(&fields, options, &variables);
    array_each (statement, recipe.own)
        strings_touch(recipe_command(&fields, statement));
    return recipe.own.count;
}

static bool stanza_try(const Trial *trial)
{
    tables.catalog = trial->catalog;
    pairs_set(trial->arena, &trial->ctx->environment, "DODAI_CATALOG", "site");
    return strstr(trial->text, "title:") ? cause_try(trial) : recipe_try(trial);
}

const FuzzTarget fuzz_stanza = {"stanza", stanza_try, "site/causes/lab.txt site/recipes/lab.txt",
                                stanza_prepare};
