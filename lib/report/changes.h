/* What the text and the picture of a structural diff share. */
#ifndef LW_REPORT_CHANGES_H
#define LW_REPORT_CHANGES_H

#include <layerwalk/changes.h>

/* Whether it is what a retraining makes: new values of weights, and nothing else. */
static inline bool lw_change_is_only_in_values(const lw_change *change) {
    bool only = change->difference_count > 0;
    for (size_t i = 0; i < change->difference_count; i++) {
        only = only && change->differences[i].differing > 0;
    }
    return only;
}

#endif
