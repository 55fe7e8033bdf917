/* Folders, and the names of the files in them. */
#ifndef LW_BASE_FOLDER_H
#define LW_BASE_FOLDER_H

#include "base/arena.h"

#include <layerwalk/list.h>

#include <stdbool.h>

bool lw_has_extension(const char *path, const char *extension);
bool lw_is_folder(const char *path);
/* Appends each entry's path (const char *), in natural order and without hidden entries. */
LW_MUST_USE lw_status lw_list_folder(const char *folder, lw_arena *arena, lw_list *paths,
                                     lw_error *error);

#endif
