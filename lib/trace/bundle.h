/* Named arrays as people save them: an .npz or .safetensors file, Polygraphy's JSON, a single .npy
 * or .pb file, or a folder of such single files. Arrays are read one at a time. */
#ifndef LW_TRACE_BUNDLE_H
#define LW_TRACE_BUNDLE_H

#include "base/arena.h"
#include "base/folder.h"
#include "base/mapping.h"

#include <layerwalk/array.h>
#include <layerwalk/list.h>

typedef struct lw_bundle_entry {
    /* The key in an .npz file, the name inside a .pb file, or else `stem`. */
    const char *name;
    const char *stem; /* The file's name without its extension. */
    const char *path; /* NULL inside a file of several arrays. */
    size_t zip_index;
    lw_array mapped; /* In a .safetensors file. */
    lw_bytes npy;    /* In Polygraphy's JSON, the .npy file that it holds. */
} lw_bundle_entry;

typedef struct lw_parsed_json {
    char *path;
    struct json_t *root;
} lw_parsed_json;

typedef struct lw_bundle {
    const char *path;
    lw_list entries; /* lw_bundle_entry */
    struct zip *archive;
    lw_bytes file;       /* A .safetensors file. */
    lw_parsed_json json; /* Polygraphy's file, which may hold further samples. */
    lw_arena arena;
} lw_bundle;

/* Whether the name ends in .npy or .pb. */
bool lw_is_array_file(const char *path);
/* Whether it ends in .bin, .raw or .dat. */
bool lw_is_raw_file(const char *path);

/* Close the bundle even if this fails. */
LW_MUST_USE lw_status lw_bundle_open(lw_bundle *bundle, const char *path, lw_error *error);
/* The same for a bundle that is open or all zeros. A file of many samples is then parsed once. */
LW_MUST_USE lw_status lw_bundle_reopen(lw_bundle *bundle, const char *path, lw_error *error);
void lw_bundle_close(lw_bundle *bundle);

/* Allocates `array`. */
LW_MUST_USE lw_status lw_bundle_read(const lw_bundle *bundle, const lw_bundle_entry *entry,
                                     lw_array *array, lw_error *error);

/* Appends the path (const char *) of each sample at `path`. That is the path itself, unless it is a
 * folder with no arrays of its own: then each file of several arrays and each folder in it is a
 * sample. So is each iteration in Polygraphy's JSON. */
LW_MUST_USE lw_status lw_list_samples(const char *path, lw_arena *arena, lw_list *samples,
                                      lw_error *error);

#endif
