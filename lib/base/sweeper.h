/* A small process that clears up if this one dies first, as by Ctrl-C or for want of memory. A
 * library can install no signal handler, and none would see SIGKILL. */
#ifndef LW_BASE_SWEEPER_H
#define LW_BASE_SWEEPER_H

#include <sys/types.h>

typedef struct lw_sweeper lw_sweeper;

/* Each gives NULL if no process can be started. The work can go on without one. */
lw_sweeper *lw_sweeper_for_path(const char *own_file_or_folder);
lw_sweeper *lw_sweeper_for_process(pid_t child);

/* Ends it, with nothing done. It may be NULL. */
void lw_sweeper_dismiss(lw_sweeper *sweeper);

#endif
