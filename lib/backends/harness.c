/* Opening and closing a harness. */
#include "backends/harness.h"

#include "backends/runner/host/scratch.h"

lw_status lw_harness_open(lw_harness *harness, lw_error *error) {
    LW_TRY(lw_scratch_make(&harness->arena, &harness->folder, error));
    harness->sweeper = lw_sweeper_for_path(harness->folder);
    return LW_OK;
}

void lw_harness_dismiss_runner(lw_harness *harness) {
    if (harness->has_child) {
        lw_child_dismiss(&harness->child);
    }
    harness->has_child = false;
}

void lw_harness_close(lw_harness *harness) {
    lw_harness_dismiss_runner(harness);
    if (harness->folder != NULL) {
        lw_scratch_remove(harness->folder);
    }
    lw_sweeper_dismiss(harness->sweeper);
    lw_arena_free(&harness->arena);
}
