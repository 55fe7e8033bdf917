/* An interpreter that is named runs the runners that are written in Python. The others find its
 * name in their environment, and ask it where their runtime's library is. */
#include "backends/runner/host/launch.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char variable[] = "LAYERWALK_PYTHON";

/* Whether its first line asks for whichever python3 is on PATH. */
static bool is_python_script(const char *program) {
    static const char *const first_lines[] = {"#!/usr/bin/env -S python3 -B\n",
                                              "#!/usr/bin/env python3\n"};
    char line[64] = "";
    FILE *file = fopen(program, "re");
    bool is_read = file != NULL && fgets(line, sizeof line, file) != NULL;
    if (file != NULL) {
        fclose(file);
    }
    return is_read && (strcmp(line, first_lines[0]) == 0 || strcmp(line, first_lines[1]) == 0);
}

static lw_status name_in_environment(lw_launch *launch, const char *python, lw_error *error) {
    size_t count = 0;
    while (environ[count] != NULL) {
        count++;
    }
    char **settings = lw_arena_alloc(&launch->arena, count + 2, sizeof *settings);
    /* A runner starts it in another folder. Following links would lead out of its environment. */
    char folder[PATH_MAX];
    bool is_relative =
        python[0] != '/' && strchr(python, '/') != NULL && getcwd(folder, sizeof folder) != NULL;
    char *own = is_relative ? lw_arena_format(&launch->arena, "%s=%s/%s", variable, folder, python)
                            : lw_arena_format(&launch->arena, "%s=%s", variable, python);
    if (settings == NULL || own == NULL) {
        return LW_NO_MEMORY(error);
    }
    launch->environment = settings;
    *settings++ = own;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], own, strlen(variable) + 1) != 0) {
            *settings++ = environ[i];
        }
    }
    return LW_OK;
}

lw_status lw_launch_plan(lw_launch *launch, const char *program, const char *python,
                         lw_error *error) {
    *launch = (lw_launch){.arguments = {(char *)program}, .environment = environ};
    python = python != NULL ? python : getenv(variable);
    if (python == NULL || python[0] == '\0') {
        return LW_OK;
    }
    if (is_python_script(program)) {
        *launch = (lw_launch){.arguments = {(char *)python, "-B", (char *)program}};
    }
    return name_in_environment(launch, python, error);
}
