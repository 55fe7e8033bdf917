/* What became of cutting a culprit out. */
#include "report/commands.h"
#include "report/explanation.h"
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

static lw_status write_mistake(const lw_culprit *culprit, FILE *stream, lw_error *error) {
    if (culprit->explanation_count == 0) {
        return LW_OK;
    }
    lw_text text = {0};
    lw_text_mistakes(&text, culprit);
    fprintf(stream, "\nThe backend's mistake: %s\n", lw_make_printable(&text));
    lw_status status = lw_text_status(&text, error);
    lw_text_free(&text);
    return status;
}

lw_status lw_write_reduction_readme(const lw_culprit *culprit, const char *backend,
                                    const lw_diff *diff, FILE *stream, lw_error *error) {
    fputs("model.onnx is the part of a larger model that a backend computes wrongly. "
          "test_data_set_0\n"
          "holds the inputs that the part had there, and the right outputs.\n\n",
          stream);
    if (diff == NULL) {
        fputs("The fault was seen in imported arrays, or on a backend that reads no ONNX, so this "
              "model has not been run there.\n",
              stream);
        return write_mistake(culprit, stream, error);
    }
    lw_text word = {0};
    lw_text_shell_word(&word, backend);
    fprintf(stream, "To see it: layerwalk compare model.onnx --inputs test_data_set_0 -b %s\n\n",
            lw_make_printable(&word));
    lw_status status = lw_text_status(&word, error);
    lw_text_free(&word);
    LW_TRY(status);
    return lw_report_diff(diff, true, stream, error);
}
