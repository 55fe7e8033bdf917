/* Listing a folder. */
#include "base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool lw_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot != NULL && strcasecmp(dot, extension) == 0;
}

bool lw_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

lw_status lw_list_folder(const char *folder, lw_arena *arena, lw_list *paths, lw_error *error) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0) {
        return LW_FAIL(error, LW_ERROR_IO, "%s: %s", folder, strerror(errno));
    }
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    lw_status status = LW_OK;
    for (int i = 0; i < count; i++) {
        const char *path = lw_arena_format(arena, "%s%s%s", folder, separator, entries[i]->d_name);
        if (status == LW_OK) {
            status =
                path != NULL ? lw_list_push(paths, &path, sizeof path, error) : LW_NO_MEMORY(error);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}
