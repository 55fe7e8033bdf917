/* What became of cutting a culprit out. */
#include "report/commands.h"
#include "report/json.h"

#include <layerwalk/wording.h>

lw_status lw_report_reduction(const lw_reduction_result *result, const lw_diff_side *side,
                              const char *folder, FILE *stream, lw_error *error) {
    lw_text text = {0};
    lw_text_format(&text, "%s: %zu of %zu layers; ", folder, result->layer_count,
                   side->layer_count);
    if (result->confirmed) {
        lw_text_format(&text, "confirmed: %s shows the fault on them", side->run.backend);
    } else {
        lw_text_append(&text,
                       "not confirmed, since the run was imported or its backend reads no ONNX");
    }
    fprintf(stream, "%s\n", lw_make_printable(&text));
    lw_status status = lw_text_status(&text, error);
    lw_text_free(&text);
    return status;
}

lw_status lw_report_reduction_json(const lw_reduction_result *result, FILE *stream,
                                   lw_error *error) {
    const lw_json_member members[] = {
        {"layers", lw_json_count(result->layer_count)},
        {"confirmed", json_boolean(result->confirmed)},
    };
    return lw_json_print(lw_json_object(members, LW_COUNT(members)), stream, error);
}
