/* One fault, one finding. Two cases have one cause if the same passes cure them or the same mistake
 * explains them. Failing that, they are taken to if the same operators are wrong and the one needs
 * all that the other does. */
#include "diff/result.h"
#include "jobs/exercise/ledger.h"

#include <layerwalk/source.h>
#include <layerwalk/wording.h>

#include <math.h>
#include <string.h>

enum {
    MOST_NAMED_OPERATORS = 3,
};

/* The lists are words, each between spaces. */
typedef struct sighting {
    lw_symptom symptom;
    const char *layers;    /* The operators of the whole case. */
    const char *traits;    /* What is not plain about it. */
    const char *operators; /* Those at fault. */
    const char *passes;
    const char *mistake; /* NULL unless an explanation gives a cause, and not only a symptom. */
    size_t fault;
} sighting;

static const char *take_text(lw_ledger *ledger, lw_text *text) {
    const char *copy = text->failed ? NULL : lw_arena_string(&ledger->arena, lw_text_string(text));
    lw_text_free(text);
    *text = (lw_text){0};
    return copy;
}

static void append_traits(lw_text *text, const lw_specimen *specimen, const lw_layer *layer) {
    const lw_descriptor *descriptor = lw_layer_descriptor(layer);
    const lw_kind_info *kind = lw_kind_describe(descriptor->kind);
    for (const lw_field *field = kind->fields; field < kind->fields + kind->field_count; field++) {
        if (field->type == LW_FIELD_CHOICE && !lw_field_is_default(descriptor, field)) {
            lw_text_format(text, " %s=", field->name);
            lw_text_field(text, descriptor, field);
            lw_text_append(text, " ");
        } else if (!isnan(field->usual) && !lw_field_is_default(descriptor, field)) {
            lw_text_format(text, " %s ", field->name);
        }
    }
    for (size_t i = 0; i < lw_layer_input_count(layer); i++) {
        const lw_tensor *input = lw_layer_input(layer, i);
        const lw_array *value = input != NULL ? &specimen->values[lw_tensor_id(input)] : NULL;
        if (value != NULL && i == 0 && value->dtype != LW_FLOAT32) {
            lw_text_format(text, " %s ",
                           lw_dtype_is_float(value->dtype) ? lw_dtype_name(value->dtype)
                                                           : "integer");
        }
        lw_text_append(text, value != NULL && lw_array_count(value) == 0 ? " empty " : "");
    }
}

static lw_status describe_case(lw_ledger *ledger, const lw_specimen *specimen,
                               const lw_attempt *attempt, sighting *seen, lw_error *error) {
    *seen = (sighting){.symptom = attempt->result == LW_CASE_WRONG ? LW_SYMPTOM_WRONG
                                  : attempt->has_hung              ? LW_SYMPTOM_HANG
                                                                   : LW_SYMPTOM_CRASH};
    lw_text layers = {0};
    lw_text traits = {0};
    for (size_t id = 0; id < lw_network_layer_count(specimen->network); id++) {
        const lw_layer *layer = lw_network_layer(specimen->network, id);
        lw_text_format(&layers, " %s ", lw_layer_source_op(layer));
        append_traits(&traits, specimen, layer);
    }
    seen->layers = take_text(ledger, &layers);
    seen->traits = take_text(ledger, &traits);
    seen->operators = seen->layers;
    seen->passes = "";
    return seen->layers != NULL && seen->traits != NULL ? LW_OK : LW_NO_MEMORY(error);
}

static lw_status describe_culprit(lw_ledger *ledger, const lw_diff *diff, sighting *seen,
                                  lw_error *error) {
    const lw_case *first = ((const lw_diff_storage *)diff)->cases.items;
    const lw_culprit *culprit = &diff->culprits[0];
    lw_text text = {0};
    /* What a pass gets wrong needs all the layers that are left, whichever shows it. */
    size_t count =
        culprit->passes.count > 0 ? 0 : culprit->layer_count - culprit->repeated_layer_count;
    for (size_t i = 0; i < count; i++) {
        lw_text_format(&text, " %s ", culprit->layers[i].source_op);
    }
    seen->operators = text.length > 0 ? take_text(ledger, &text) : seen->layers;
    for (size_t i = 0; i < culprit->passes.count; i++) {
        lw_text_format(&text, " %s ", culprit->passes.values[i]);
    }
    seen->passes = take_text(ledger, &text);
    bool has_cause = first->cause_key != NULL && !first->is_symptom;
    seen->mistake = has_cause ? lw_arena_string(&ledger->arena, first->cause_key) : NULL;
    bool is_whole =
        seen->operators != NULL && seen->passes != NULL && has_cause == (seen->mistake != NULL);
    return is_whole ? LW_OK : LW_NO_MEMORY(error);
}

static bool has_all(const char *words, const char *wanted) {
    for (const char *word = wanted; *word != '\0';) {
        size_t length = strcspn(word + 1, " ") + 2;
        if (memmem(words, strlen(words), word, length) == NULL) {
            return false;
        }
        word += length;
    }
    return true;
}

static bool is_same_case(const sighting *a, const sighting *b) {
    return a->symptom == b->symptom && strcmp(a->layers, b->layers) == 0 &&
           strcmp(a->traits, b->traits) == 0;
}

static bool has_same_cause(const sighting *a, const sighting *b) {
    if (a->symptom != b->symptom || strcmp(a->passes, b->passes) != 0) {
        return false;
    }
    if (a->passes[0] != '\0') {
        return true;
    }
    if (a->mistake != NULL && b->mistake != NULL && strcmp(a->mistake, b->mistake) == 0) {
        return true;
    }
    return strcmp(a->operators, b->operators) == 0 &&
           (has_all(a->traits, b->traits) || has_all(b->traits, a->traits));
}

static const sighting *find(const lw_ledger *ledger, const sighting *seen,
                            bool (*matches)(const sighting *, const sighting *)) {
    const sighting *earlier = ledger->sightings.items;
    for (size_t i = 0; i < ledger->sightings.count; i++) {
        if (matches(&earlier[i], seen)) {
            return &earlier[i];
        }
    }
    return NULL;
}

static lw_status name_fault(lw_ledger *ledger, const sighting *seen, const char *parent,
                            lw_exercise_fault *fault) {
    char *rest = lw_arena_string(&ledger->arena, seen->operators);
    const char **names = lw_arena_alloc(&ledger->arena, strlen(seen->operators), sizeof *names);
    lw_text text = {0};
    size_t count = 0;
    while (names != NULL && rest != NULL) {
        names[count] = strsep(&rest, " ");
        if (names[count][0] != '\0' && count++ < MOST_NAMED_OPERATORS) {
            lw_text_format(&text, "%s-", names[count - 1]);
        }
    }
    lw_text_format(&text, "%zu", fault->first_case);
    fault->operators = (lw_names){names, count};
    fault->name = take_text(ledger, &text);
    if (names == NULL || fault->name == NULL) {
        return LW_ERROR_MEMORY;
    }
    fault->folder =
        parent != NULL ? lw_arena_format(&ledger->arena, "%s/%s", parent, fault->name) : NULL;
    return parent == NULL || fault->folder != NULL ? LW_OK : LW_ERROR_MEMORY;
}

static lw_status add_fault(lw_ledger *ledger, lw_workshop *workshop, const lw_specimen *specimen,
                           const sighting *seen, lw_exercise_fault fault, lw_attempt *attempt) {
    const lw_tensor *input = lw_layer_input(lw_network_layer(specimen->network, 0), 0);
    lw_text text = {0};
    if (input != NULL) {
        lw_text_tensor_type(&text, specimen->network, input);
    }
    fault.input = take_text(ledger, &text);
    fault.opset = lw_network_get_source(specimen->network)->opset;
    fault.diff = attempt->diff;
    fault.message =
        lw_arena_string(&ledger->arena, fault.diff == NULL ? attempt->reason.message : "");
    if (name_fault(ledger, seen, workshop->options->folder, &fault) != LW_OK ||
        fault.input == NULL || fault.message == NULL) {
        return LW_NO_MEMORY(workshop->error);
    }
    LW_TRY(lw_list_push(&ledger->faults, &fault, sizeof fault, workshop->error));
    attempt->diff = NULL;
    return fault.folder != NULL ? lw_deliver_fault(workshop, specimen, &fault) : LW_OK;
}

/* The outputs alone show a fault, and the traced run names its layer. If that run agrees with the
 * reference, either the fault comes and goes, or each layer's rounding explains the outputs. */
static lw_status investigate(lw_workshop *workshop, const lw_specimen *specimen, bool repeats,
                             lw_attempt *attempt) {
    lw_attempt traced = {0};
    lw_status status = lw_attempt_traced(workshop, specimen, &traced);
    if (status == LW_OK &&
        (traced.result == LW_CASE_WRONG || (traced.result == LW_CASE_RIGHT && repeats))) {
        lw_diff_free(attempt->diff);
        *attempt = traced;
    } else {
        lw_diff_free(traced.diff);
    }
    return status;
}

lw_status lw_count_known_fault(lw_ledger *ledger, const lw_specimen *specimen,
                               const lw_attempt *attempt, bool *is_known, lw_error *error) {
    sighting seen;
    LW_TRY(describe_case(ledger, specimen, attempt, &seen, error));
    const sighting *known = find(ledger, &seen, is_same_case);
    *is_known = known != NULL;
    if (known != NULL) {
        ((lw_exercise_fault *)ledger->faults.items)[known->fault].case_count++;
    }
    return LW_OK;
}

lw_status lw_file_fault(lw_ledger *ledger, lw_workshop *workshop, const lw_specimen *specimen,
                        size_t number, bool repeats, lw_attempt *attempt) {
    sighting seen;
    LW_TRY(describe_case(ledger, specimen, attempt, &seen, workshop->error));
    if (seen.symptom == LW_SYMPTOM_WRONG) {
        LW_TRY(investigate(workshop, specimen, repeats, attempt));
        if (attempt->result == LW_CASE_RIGHT) {
            return LW_OK;
        }
        LW_TRY(describe_culprit(ledger, attempt->diff, &seen, workshop->error));
    }
    const sighting *known = find(ledger, &seen, has_same_cause);
    seen.fault = known != NULL ? known->fault : ledger->faults.count;
    if (known == NULL) {
        lw_exercise_fault fault = {
            .symptom = seen.symptom, .first_case = number, .repeats = repeats};
        LW_TRY(add_fault(ledger, workshop, specimen, &seen, fault, attempt));
    }
    ((lw_exercise_fault *)ledger->faults.items)[seen.fault].case_count++;
    return lw_list_push(&ledger->sightings, &seen, sizeof seen, workshop->error);
}
