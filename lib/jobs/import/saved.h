/* The arrays of one sample of a dump, on their way from files to values of the model's tensors. */
#ifndef LW_JOBS_IMPORT_SAVED_H
#define LW_JOBS_IMPORT_SAVED_H

#include "base/mapping.h"
#include "jobs/import/map.h"
#include "jobs/import/names.h"
#include "trace/bundle.h"

#include <layerwalk/numerics.h>

typedef enum lw_saved_form {
    LW_SAVED_TYPED, /* It states its type and shape. */
    LW_SAVED_RAW,
    LW_SAVED_TEXT,
} lw_saved_form;

/* How an array found its tensor, the surest way first; or why it has none. */
typedef enum lw_placing {
    LW_PLACED_BY_MAP,
    LW_PLACED_BY_NAME,
    LW_PLACED_BY_PART_OF_NAME,
    LW_PLACED_BY_VALUES,
    LW_LEFT_UNNAMED,
    LW_LEFT_SECOND, /* Another array has a better claim to its tensor. */
    LW_LEFT_NOT_NUMBERS,
    LW_PLACING_COUNT,
} lw_placing;

typedef struct lw_saved {
    lw_bundle_entry entry;   /* A file's `stem` is its path within the sample. */
    const lw_bundle *bundle; /* That it is in, unless it is a file of its own. */
    lw_saved_form form;
    lw_map_row stated;
    lw_placing placing;
    const lw_tensor *tensor; /* NULL if it is left. */
    lw_ints iteration;
    const char *suffix; /* As lw_array_names_find_part() gives it. */
    lw_array stored;    /* While it is loaded, unless it is raw. */
    lw_bytes bytes;     /* While it is loaded, if it is raw. */
} lw_saved;

/* What holds for all files of a dump, and what they do not state. */
typedef struct lw_conventions {
    const lw_memory_layout *layout;
    const lw_memory_layout *input_layout;
    lw_dtype half; /* What a raw float of two bytes is. */
} lw_conventions;

typedef struct lw_saved_set {
    const lw_network *network;
    const lw_memory_layout *model_layout;
    lw_numerics numerics;
    lw_conventions conventions;
    lw_error *error;

    const char *path;
    lw_bundle bundles[2]; /* If the sample is one file, and if its inputs are. */
    lw_list arrays;       /* lw_saved */
    lw_shape *shapes; /* By tensor id: as the reference last computed it, or else as declared. */
    lw_arena arena;
} lw_saved_set;

static inline lw_saved *lw_saved_at(const lw_saved_set *set, size_t index) {
    return (lw_saved *)set->arrays.items + index;
}

static inline bool lw_is_model_input(const lw_tensor *tensor) {
    return tensor->role == LW_TENSOR_INPUT && tensor->graph->parent == NULL;
}

/* files.c */

/* Appends the path (const char *) of each sample at `path`. */
LW_MUST_USE lw_status lw_list_dump_samples(const char *path, lw_array_names *names, lw_arena *arena,
                                           lw_list *samples, lw_error *error);
/* Appends the path of each .npy, .pb and raw file in a folder. */
LW_MUST_USE lw_status lw_list_array_files(const char *folder, lw_arena *arena, lw_list *files,
                                          lw_error *error);
/* Lists the arrays at `path`, and the inputs at `inputs` unless that is NULL. Close the set even if
 * this fails; it can then be opened again. */
LW_MUST_USE lw_status lw_saved_set_open(lw_saved_set *set, const char *path, const char *inputs);
/* Ends a sample. The bundles stay open for the next, and the caller closes them after the last. */
void lw_saved_set_close(lw_saved_set *set);
/* Does nothing if it is loaded. */
LW_MUST_USE lw_status lw_saved_load(const lw_saved_set *set, lw_saved *saved);
void lw_saved_unload(lw_saved *saved);

/* reading.c */

/* One way to take a loaded array as the value of a tensor. */
typedef struct lw_reading {
    lw_array elements; /* Borrowed, in the file's order. */
    lw_arrangement arrangement;
    double scale; /* Of codes that stand for real numbers; otherwise 0. */
    double zero_point;
} lw_reading;

/* Returns false if the array's shape or length does not fit the tensor under the set's conventions.
 */
bool lw_saved_fits(const lw_saved_set *set, const lw_saved *saved, const lw_tensor *tensor,
                   lw_reading *reading);
double lw_reading_get(const lw_reading *reading, size_t index);
/* Allocates `array`, in the model's layout. */
LW_MUST_USE lw_status lw_reading_restore(const lw_reading *reading, lw_array *array,
                                         lw_error *error);
/* Allocates the value of a placed array. One that states a shape which does not fit keeps it, for
 * the judge to see; a length that does not fit is an error. */
LW_MUST_USE lw_status lw_saved_read(const lw_saved_set *set, lw_saved *saved, lw_array *array);

/* place.c */

/* Gives each array a tensor by the map's `rows` (lw_map_row) or by its name, or a reason why not.
 */
LW_MUST_USE lw_status lw_place_by_names(lw_saved_set *set, lw_array_names *names,
                                        const lw_list *rows);

/* follow.c */

/* Is shown each tensor of the main graph that the reference computed, and the array that is placed
 * there, which is loaded, or NULL. It may return LW_STOP. */
typedef lw_status (*lw_follower)(void *context, const lw_tensor *tensor, const lw_array *expected,
                                 const lw_saved *saved);

/* Runs the reference, each layer on what the dump has for its inputs, and fills in the set's
 * `shapes`. It passes over layers that it cannot compute. `follower` may be NULL. */
LW_MUST_USE lw_status lw_follow_dump(lw_saved_set *set, lw_follower follower, void *context);
/* The error of some of the elements, over their deviation: about 1.4 between unrelated ones. */
double lw_reading_distance(const lw_reading *reading, const lw_array *expected);

/* conventions.c */

/* Replaces the set's conventions by those under which most layers agree with the reference.
 * `rival` is a layout that would only excuse one tensor, and so was not taken; or NULL. */
LW_MUST_USE lw_status lw_find_conventions(lw_saved_set *set, bool is_layout_stated,
                                          const lw_memory_layout **rival);

/* notes.c */

/* What an import has to say, as sentences (const char *) in `arena`. Start from {0}. */
typedef struct lw_import_notes {
    lw_list sentences;
    lw_arena arena;
} lw_import_notes;

LW_MUST_USE lw_status lw_import_note(lw_import_notes *notes, lw_error *error, const char *format,
                                     ...) LW_PRINTF(3);
/* Says how the arrays were placed, unless all state their types and are named after tensors. */
LW_MUST_USE lw_status lw_note_placed(lw_import_notes *notes, const lw_saved_set *set);
/* Says which arrays were left and why, and adds those that may be tensors to `count`. */
LW_MUST_USE lw_status lw_note_left(lw_import_notes *notes, const lw_saved_set *set, size_t *count);
/* Says which conventions were found, if the files needed any. `rival` may be NULL. */
LW_MUST_USE lw_status lw_note_conventions(lw_import_notes *notes, const lw_saved_set *set,
                                          const lw_memory_layout *rival);

/* by_values.c */

/* Places the arrays that have no name by their likeness to the reference's values. Fails, with its
 * candidates, for one that has a tensor's size and is not plainly one of them. */
LW_MUST_USE lw_status lw_place_by_values(lw_saved_set *set, bool is_layout_known);

#endif
