/* Shortening names, and printing a finished report. */
#include "report/plain.h"

#include <string.h>

void lw_text_short_name(lw_text *text, const char *name, bool in_full) {
    const size_t longest = 100;
    const size_t kept = 60;
    size_t length = strlen(name);
    if (in_full || length <= longest) {
        lw_text_printable(text, name);
        return;
    }
    /* TFLite joins the names of all that it fused into a tensor. */
    size_t cut = strcspn(name, ";") < longest ? strcspn(name, ";") : kept;
    while (cut > 0 && (name[cut] & 0xc0) == 0x80) {
        cut--;
    }
    lw_text start = {0};
    lw_text_append_bytes(&start, name, cut);
    lw_text_printable(text, lw_text_string(&start));
    lw_text_append(text, "...");
    lw_text_free(&start);
}

lw_status lw_print_report(lw_text *text, FILE *stream, lw_error *error) {
    lw_status status = lw_text_status(text, error);
    if (status == LW_OK) {
        fputs(lw_text_string(text), stream);
    }
    lw_text_free(text);
    return status;
}
