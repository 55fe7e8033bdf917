/* What reports say of a run. */
#ifndef LW_REPORT_RUNS_H
#define LW_REPORT_RUNS_H

#include <layerwalk/text.h>

/* Appends the next "name=value" that has a value, and moves `options` past it. False if there is
 * none. One whose value is a path counts only `with_paths`. */
bool lw_text_next_option(lw_text *text, const char **options, bool with_paths);

#endif
