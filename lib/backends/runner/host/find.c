/* Runners are programs called layerwalk-runner-NAME, in $LAYERWALK_RUNNER_PATH, beside the library
 * or on PATH. */
#include "backends/runner/host/find.h"

#include <layerwalk/nearest.h>
#include <layerwalk/text.h>

#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char prefix[] = "layerwalk-runner-";

static int is_runner(const struct dirent *entry) {
    return strncmp(entry->d_name, prefix, sizeof prefix - 1) == 0 &&
           entry->d_name[sizeof prefix - 1] != '\0';
}

static const char *program_of(const lw_list *runners, const char *name) {
    const lw_runner *items = runners->items;
    for (size_t i = 0; i < runners->count; i++) {
        if (strcmp(items[i].name, name) == 0) {
            return items[i].program;
        }
    }
    return NULL;
}

static lw_status add_runner(lw_arena *arena, const char *folder, const char *file, lw_list *runners,
                            lw_error *error) {
    const char *program = lw_arena_format(arena, "%s/%s", folder, file);
    if (program == NULL) {
        return LW_NO_MEMORY(error);
    }
    lw_runner runner = {program + strlen(folder) + sizeof prefix, program};
    struct stat status;
    bool runs =
        stat(program, &status) == 0 && S_ISREG(status.st_mode) && access(program, X_OK) == 0;
    if (!runs || strcmp(runner.name, "reference") == 0 || program_of(runners, runner.name)) {
        return LW_OK;
    }
    return lw_list_push(runners, &runner, sizeof runner, error);
}

static lw_status search_folder(lw_arena *arena, const char *folder, lw_list *runners,
                               lw_error *error) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_runner, alphasort);
    lw_status status = LW_OK;
    for (int i = 0; i < count; i++) {
        if (status == LW_OK) {
            status = add_runner(arena, folder, entries[i]->d_name, runners, error);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* An empty entry does not stand for the working directory, where a downloaded model may lie. */
static lw_status search_variable(lw_arena *arena, const char *variable, lw_list *runners,
                                 lw_error *error) {
    char *rest = lw_arena_string(arena, getenv(variable));
    if (rest == NULL) {
        return LW_NO_MEMORY(error);
    }
    while (rest != NULL) {
        const char *folder = strsep(&rest, ":");
        if (folder[0] != '\0') {
            LW_TRY(search_folder(arena, folder, runners, error));
        }
    }
    return LW_OK;
}

/* They lie beside the library in a build tree, and in a folder of their own once installed. */
static lw_status search_beside_library(lw_arena *arena, lw_list *runners, lw_error *error) {
    Dl_info library;
    const char *slash = dladdr(prefix, &library) != 0 ? strrchr(library.dli_fname, '/') : NULL;
    if (slash == NULL) {
        return LW_OK;
    }
    int length = (int)(slash - library.dli_fname);
    const char *beside = lw_arena_format(arena, "%.*s", length, library.dli_fname);
    const char *installed = lw_arena_format(arena, "%.*s/layerwalk", length, library.dli_fname);
    if (beside == NULL || installed == NULL) {
        return LW_NO_MEMORY(error);
    }
    LW_TRY(search_folder(arena, beside, runners, error));
    return search_folder(arena, installed, runners, error);
}

lw_status lw_runners_find(lw_arena *arena, lw_list *runners, lw_error *error) {
    LW_TRY(search_variable(arena, "LAYERWALK_RUNNER_PATH", runners, error));
    LW_TRY(search_beside_library(arena, runners, error));
    return search_variable(arena, "PATH", runners, error);
}

static lw_status no_such_backend(const lw_list *runners, const char *name, lw_error *error) {
    const lw_runner *items = runners->items;
    lw_text names = {0};
    lw_nearest_name nearest = {.given = name};
    lw_offer_name(&nearest, "reference");
    for (size_t i = 0; i < runners->count; i++) {
        lw_offer_name(&nearest, items[i].name);
        lw_text_format(&names, ", %s", items[i].name);
    }
    lw_error_set(error, LW_ERROR_INVALID,
                 "there is no backend \"%s\"; the backends are: reference%s", name,
                 lw_text_string(&names));
    lw_text_free(&names);
    return lw_suggest_nearest(&nearest, error);
}

lw_status lw_runner_find(lw_arena *arena, const char *name, const char **program, lw_error *error) {
    lw_list runners = {0};
    lw_status status = lw_runners_find(arena, &runners, error);
    *program = program_of(&runners, name);
    if (status == LW_OK && *program == NULL) {
        status = no_such_backend(&runners, name, error);
    }
    lw_list_free(&runners);
    return status;
}
