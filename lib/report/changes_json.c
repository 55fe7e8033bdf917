/* The changes between two networks as JSON, with the keys that a diff of two runs has. */
#include <layerwalk/changes.h>

#include "report/json.h"

#include <string.h>

static json_t *difference_json(const lw_difference *difference) {
    const lw_json_member members[] = {
        {"field", lw_json_name(difference->field)},
        {"a", lw_json_name(difference->values[0])},
        {"b", lw_json_name(difference->values[1])},
    };
    json_t *object = lw_json_object(members, LW_COUNT(members));
    if (difference->differing == 0) {
        return object;
    }
    const lw_json_member figures[] = {
        {"count", lw_json_count(difference->count)},
        {"differing", lw_json_count(difference->differing)},
        {"max_error", lw_json_number(difference->max_error)},
        {"relative_l2", lw_json_number(difference->relative_l2)},
    };
    if (json_object_update_new(object, lw_json_object(figures, LW_COUNT(figures))) != 0) {
        json_decref(object);
        return NULL;
    }
    return object;
}

/* Those of the two that are given, and one if they are the same. */
static json_t *distinct_names(const char *a, const char *b) {
    json_t *list = json_array();
    if (a != NULL) {
        list = lw_json_push(list, lw_json_name(a));
    }
    return b != NULL && (a == NULL || strcmp(a, b) != 0) ? lw_json_push(list, lw_json_name(b))
                                                         : list;
}

static const char *tensor_name(const lw_change *change, int side) {
    return change->tensors[side] != NULL ? lw_tensor_name(change->tensors[side]) : NULL;
}

static json_t *change_json(const lw_change *change) {
    static const char *const sides[] = {
        [LW_CHANGE_ADDED] = "b", [LW_CHANGE_REMOVED] = "a", [LW_CHANGE_CHANGED] = "both"};
    json_t *differences = json_array();
    for (size_t i = 0; i < change->difference_count; i++) {
        differences = lw_json_push(differences, difference_json(&change->differences[i]));
    }
    const lw_json_member members[] = {
        {"change", json_string(lw_change_type_name(change->type))},
        {"kind", json_string(change->kind)},
        {"a", lw_json_name(change->names[0])},
        {"b", lw_json_name(change->names[1])},
        {"differences", differences},
        {"side", json_string(sides[change->type])},
        {"layers", distinct_names(change->layers[0] != NULL ? change->names[0] : NULL,
                                  change->layers[1] != NULL ? change->names[1] : NULL)},
        {"tensors", distinct_names(tensor_name(change, 0), tensor_name(change, 1))},
        {"passes", json_array()},
    };
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *unmatched_json(const lw_changes *changes) {
    lw_json_member members[] = {{"a", json_array()}, {"b", json_array()}};
    for (size_t i = 0; i < changes->change_count; i++) {
        const lw_change *change = &changes->changes[i];
        int side = change->type == LW_CHANGE_ADDED;
        if (change->type != LW_CHANGE_CHANGED && change->tensors[side] != NULL) {
            members[side].value =
                lw_json_push(members[side].value, lw_json_name(tensor_name(change, side)));
        }
    }
    return lw_json_object(members, LW_COUNT(members));
}

lw_status lw_report_changes_json(const lw_changes *changes, FILE *stream, lw_error *error) {
    json_t *culprits = json_array();
    for (size_t i = 0; i < changes->change_count; i++) {
        culprits = lw_json_push(culprits, change_json(&changes->changes[i]));
    }
    json_t *renamed = json_array();
    for (size_t i = 0; i < changes->renaming_count; i++) {
        const lw_renaming *renaming = &changes->renamings[i];
        const lw_json_member members[] = {
            {"what", json_string(renaming->what)},
            {"a", lw_json_name(renaming->names[0])},
            {"b", lw_json_name(renaming->names[1])},
        };
        renamed = lw_json_push(renamed, lw_json_object(members, LW_COUNT(members)));
    }
    const lw_json_member members[] = {
        {"verdict", json_string(changes->change_count > 0 ? "differ" : "agree")},
        {"normalised", json_boolean(changes->normalised)},
        {"compared", lw_json_count(changes->tensors_compared)},
        {"layers_paired", lw_json_count(changes->layers_paired)},
        {"layers_reshaped", lw_json_count(changes->layers_reshaped)},
        {"weights_compared", lw_json_count(changes->weights_compared)},
        {"weights_rounded", lw_json_count(changes->weights_rounded)},
        {"weights_refolded", lw_json_count(changes->weights_refolded)},
        {"weights_unread", lw_json_count(changes->weights_unread)},
        {"unmatched", unmatched_json(changes)},
        {"culprits", culprits},
        {"renamed", renamed},
    };
    return lw_json_print(lw_json_object(members, LW_COUNT(members)), stream, error);
}
