/* Making and removing a runner's temporary folder. */
#include "backends/runner/host/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lw_status lw_scratch_make(lw_arena *arena, const char **folder, lw_error *error) {
    const char *parent = getenv("TMPDIR");
    if (parent == NULL || parent[0] == '\0') {
        parent = P_tmpdir;
    }
    char *path = lw_arena_format(arena, "%s/layerwalk-XXXXXX", parent);
    if (path == NULL) {
        return LW_NO_MEMORY(error);
    }
    if (mkdtemp(path) == NULL) {
        return LW_FAIL(error, LW_ERROR_IO, "cannot make a temporary folder in %s: %s", parent,
                       strerror(errno));
    }
    *folder = path;
    return LW_OK;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void lw_scratch_remove(const char *folder) {
    const int open_folders = 16;
    nftw(folder, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
