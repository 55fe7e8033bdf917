/* An exercise as JSON. */
#include "report/exercise.h"
#include "report/json.h"

static json_t *row_json(const lw_exercise_row *row) {
    lw_json_member members[LW_CASE_RESULT_COUNT + 2] = {
        {"kind", json_string(row->kind)},
        [LW_CASE_RESULT_COUNT + 1] = {"first_refusal", lw_json_name(row->refusal)},
    };
    for (lw_case_result result = 0; result < LW_CASE_RESULT_COUNT; result++) {
        members[result + 1] =
            (lw_json_member){lw_case_result_name(result), lw_json_count(row->counts[result])};
    }
    return lw_json_object(members, LW_COUNT(members));
}

static json_t *fault_json(const lw_exercise_fault *fault) {
    const lw_json_member members[] = {
        {"name", lw_json_name(fault->name)},
        {"folder", lw_json_name(fault->folder)},
        {"symptom", json_string(lw_symptom_name(fault->symptom))},
        {"operators", lw_json_names(fault->operators.values, fault->operators.count)},
        {"input", lw_json_name(fault->input)},
        {"opset", json_integer(fault->opset)},
        {"first_case", lw_json_count(fault->first_case)},
        {"cases", lw_json_count(fault->case_count)},
        {"repeats", json_boolean(fault->repeats)},
        {"culprit", fault->diff != NULL ? lw_json_culprit(&fault->diff->culprits[0]) : json_null()},
        {"message", lw_json_name(fault->diff == NULL ? fault->message : NULL)},
    };
    return lw_json_object(members, LW_COUNT(members));
}

lw_status lw_report_exercise_json(const lw_exercise_result *result, FILE *stream, lw_error *error) {
    json_t *faults = json_array();
    for (size_t i = 0; i < result->fault_count; i++) {
        faults = lw_json_push(faults, fault_json(&result->faults[i]));
    }
    json_t *kinds = json_array();
    for (size_t i = 0; i < result->row_count; i++) {
        kinds = lw_json_push(kinds, row_json(&result->rows[i]));
    }
    const lw_json_member members[] = {
        {"verdict", json_string(result->fault_count > 0 ? "differ" : "agree")},
        {"backend", lw_json_name(result->backend)},
        {"version", lw_json_name(result->version)},
        {"seed", lw_json_count(result->seed)},
        {"total", row_json(&result->total)},
        {"first_unjudged", lw_json_name(result->unjudged)},
        {"faults", faults},
        {"kinds", kinds},
    };
    return lw_json_print(lw_json_object(members, LW_COUNT(members)), stream, error);
}
