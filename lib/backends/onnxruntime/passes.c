/* The optimiser passes that can be turned off. The runtime's log names each transformer that it
 * applies, but not the rewrite rules inside one, so those are listed here. */
#include "backends/onnxruntime/encode.h"
#include "backends/onnxruntime/tracer.h"

#include <layerwalk/nearest.h>

#include <string.h>

static const char *const second_level_rules[] = {"ClipQuantRewrite", "ReluQuantRewrite"};

static const char *const fusing_rules[] = {
    "Pad_Fusion",    "GemmTransposeFusion", "GemmSumFusion",
    "FuseReluClip",  "DivMulFusion",        "NotWhereFusion",
    "ConvBNFusion",  "ConvMulFusion",       "MatMul_BatchNormalization_Fusion",
    "ConvAddFusion", "LabelEncoderFusion",
};

static const char *const removing_rules[] = {
    "NoopElimination",      "CastChainElimination", "CastElimination",
    "ExpandElimination",    "EliminateSlice",       "PreShapeNodeElimination",
    "UnsqueezeElimination", "EliminateDropout",     "EliminateIdentity",
};

static bool contains(const lw_list *names, const char *name) {
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(((const char **)names->items)[i], name) == 0) {
            return true;
        }
    }
    return false;
}

typedef struct listener {
    lw_arena *arena;
    lw_list names; /* const char *, in the order of their first use. */
    bool failed;
} listener;

static void hear(void *self, const char *line) {
    static const char opening[] = "GraphTransformer ";
    listener *heard = self;
    const char *end = strstr(line, " modified: ");
    if (end == NULL || strncmp(line, opening, strlen(opening)) != 0) {
        return;
    }
    const char *start = line + strlen(opening);
    const char *name =
        end > start ? lw_arena_substring(heard->arena, start, (size_t)(end - start)) : NULL;
    heard->failed |=
        name == NULL || (!contains(&heard->names, name) &&
                         lw_list_push(&heard->names, &name, sizeof name, NULL) != LW_OK);
}

/* A model of one node shows every transformer, which one that fails to load would not. */
static lw_status overhear(ort_tracer *tracer, const char *disabled, listener *heard) {
    lw_text model = {0};
    ort_encode_unary_model(&model, "", "Neg");
    ort_settings settings = {
        .level = ORT_LEVEL_ALL,
        .disabled = disabled,
        .provider = tracer->settings.provider,
        .traced = true,
        .bytes = {(const uint8_t *)model.data, model.length},
        .listener = {hear, heard},
    };
    void *session = NULL;
    lw_status status = lw_text_status(&model, tracer->error);
    if (status == LW_OK) {
        status = ort_open(&tracer->runtime, &settings, &session);
    }
    ort_close(&tracer->runtime, &session);
    lw_text_free(&model);
    LW_TRY(status);
    return heard->failed ? LW_NO_MEMORY(tracer->error) : LW_OK;
}

static lw_status add(lw_list *passes, const char *const *names, size_t count, lw_error *error) {
    for (size_t i = 0; i < count; i++) {
        LW_TRY(lw_list_push(passes, &names[i], sizeof names[i], error));
    }
    return LW_OK;
}

/* A pass can prepare the ground only for later ones, so the last to run is the first suspect. The
 * first level runs again and again; there, the rules that fuse come first and those that remove
 * last. A transformer that holds rules comes after all of them. */
static lw_status rank(const lw_list *all, const lw_list *fixed, lw_list *passes, lw_error *error) {
    const char *const *names = all->items;
    bool has_fusing_rules = false;
    for (size_t i = all->count; i-- > 0;) {
        if (strcmp(names[i], "Level2_RuleBasedTransformer") == 0) {
            LW_TRY(add(passes, second_level_rules, LW_COUNT(second_level_rules), error));
            LW_TRY(add(passes, fusing_rules, LW_COUNT(fusing_rules), error));
            has_fusing_rules = true;
        } else if (!contains(fixed, names[i]) && strstr(names[i], "_RuleBased") == NULL) {
            LW_TRY(add(passes, &names[i], 1, error));
        }
    }
    LW_TRY(add(passes, fusing_rules, has_fusing_rules ? 0 : LW_COUNT(fusing_rules), error));
    LW_TRY(add(passes, removing_rules, LW_COUNT(removing_rules), error));
    for (size_t i = all->count; i-- > 0;) {
        LW_TRY(add(passes, &names[i], strstr(names[i], "_RuleBased") != NULL ? 1 : 0, error));
    }
    return LW_OK;
}

static const char *joined(lw_arena *arena, const lw_list *names, const char *separator) {
    lw_text text = {0};
    for (size_t i = 0; i < names->count; i++) {
        lw_text_format(&text, "%s%s", i > 0 ? separator : "", ((const char **)names->items)[i]);
    }
    const char *copy = text.failed ? NULL : lw_arena_string(arena, lw_text_string(&text));
    lw_text_free(&text);
    return copy;
}

/* Transformers that still run when all are turned off are not optional. If that is every one, this
 * version does not have the setting. */
static lw_status discover(ort_tracer *tracer, listener *all, listener *fixed, lw_list *passes) {
    LW_TRY(overhear(tracer, NULL, all));
    const char *every = joined(all->arena, &all->names, ORT_PASS_SEPARATOR);
    LW_TRY(every != NULL ? overhear(tracer, every, fixed) : LW_NO_MEMORY(tracer->error));
    return fixed->names.count < all->names.count
               ? rank(&all->names, &fixed->names, passes, tracer->error)
               : LW_OK;
}

/* The runtime would ignore a name that it does not know. */
static lw_status refuse_name(const ort_tracer *tracer, const char *name, const lw_list *passes,
                             const char *known) {
    lw_nearest_name nearest = {.given = name};
    for (size_t i = 0; i < passes->count; i++) {
        lw_offer_name(&nearest, ((const char **)passes->items)[i]);
    }
    lw_error_set(tracer->error, LW_ERROR_INVALID,
                 "version %s has no pass \"%s\" that can be turned off",
                 tracer->runtime.api.version, name);
    if (lw_is_slip(&nearest)) {
        return lw_suggest_nearest(&nearest, tracer->error);
    }
    return LW_FAIL(tracer->error, LW_ERROR_INVALID, "%s; there are %s", tracer->error->message,
                   passes->count > 0 ? known : "none");
}

static lw_status choose(ort_tracer *tracer, const char *option, const lw_list *passes,
                        lw_list *chosen) {
    lw_arena *arena = &tracer->server->arena;
    char *rest = lw_arena_string(arena, option);
    const char *known = joined(arena, passes, ", ");
    if (rest == NULL || known == NULL) {
        return LW_NO_MEMORY(tracer->error);
    }
    while (rest != NULL && option[0] != '\0') {
        const char *name = strsep(&rest, "+");
        if (!contains(passes, name)) {
            return refuse_name(tracer, name, passes, known);
        }
        LW_TRY(add(chosen, &name, 1, tracer->error));
    }
    tracer->settings.disabled = joined(arena, chosen, ORT_PASS_SEPARATOR);
    return tracer->settings.disabled != NULL ? LW_OK : LW_NO_MEMORY(tracer->error);
}

lw_status ort_announce_passes(ort_tracer *tracer, const char *option) {
    listener all = {.arena = &tracer->server->arena};
    listener fixed = all;
    lw_list passes = {0};
    lw_list chosen = {0};
    lw_status status = discover(tracer, &all, &fixed, &passes);
    if (status == LW_OK) {
        status = choose(tracer, option, &passes, &chosen);
    }
    if (status == LW_OK) {
        json_t *message = json_pack(
            "{ss so ss ss}", "type", "passes", "names", lw_json_strings(passes.items, passes.count),
            "setting", "the session config entry " ORT_PASS_ENTRY, "separator", ORT_PASS_SEPARATOR);
        status = lw_server_send(tracer->server, message, NULL);
    }
    lw_list_free(&all.names);
    lw_list_free(&fixed.names);
    lw_list_free(&passes);
    lw_list_free(&chosen);
    return status;
}
