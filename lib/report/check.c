/* What a check against a specification found. */
#include "report/commands.h"
#include "report/plain.h"

lw_status lw_report_mismatches(const lw_findings *findings, const char *path, FILE *stream,
                               lw_error *error) {
    lw_text line = {0};
    for (size_t i = 0; i < lw_findings_count(findings); i++) {
        const lw_mismatch *mismatch = lw_findings_mismatch(findings, i);
        lw_text_clear(&line);
        lw_text_printable(&line, path);
        lw_text_format(&line, ":%d: ", mismatch->line);
        lw_text_mismatch(&line, mismatch);
        fprintf(stream, "%s\n", lw_text_string(&line));
    }
    lw_status status = lw_text_status(&line, error);
    lw_text_free(&line);
    return status;
}

lw_status lw_report_check(const lw_findings *findings, const char *path, size_t missing,
                          FILE *stream, lw_error *error) {
    size_t count = lw_findings_count(findings);
    LW_TRY(lw_report_mismatches(findings, path, stream, error));
    const char *verdict = count > 0     ? "failed"
                          : missing > 0 ? "passed in structure only"
                                        : "passed";
    fprintf(stream, "%s: %zu mismatch%s in %zu comparison%s\n", verdict, count,
            count == 1 ? "" : "es", findings->compared, lw_plural(findings->compared));
    if (missing > 0) {
        fprintf(stream, "Not compared: the values of %zu weight%s, which are missing.\n", missing,
                lw_plural(missing));
    }
    return LW_OK;
}
