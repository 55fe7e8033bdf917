/* What the parts of the reader of .pt2 files share. Such a file holds a program of torch.export:
 * nodes that call ATen's operators, with arguments by name, on values whose types it states. */
#ifndef LW_FORMATS_PYTORCH_READER_H
#define LW_FORMATS_PYTORCH_READER_H

#include "formats/draft.h"
#include "formats/format.h"
#include "formats/pytorch/archive.h"

typedef struct lw_torch_node lw_torch_node;
typedef struct lw_torch_value lw_torch_value;

/* Strides and the offset count elements. Where they are open, they are those of the sample that the
 * program was exported with, as are `sample_sizes`. */
typedef struct lw_torch_type {
    lw_dtype dtype;
    lw_shape shape;
    bool is_number; /* A Python number, such as a size. It is read as a tensor without axes. */
    const int64_t *sample_sizes;
    const int64_t *strides;
    int64_t offset;
} lw_torch_type;

/* A write through a view, which the tensor that owns the memory has yet to take in. */
typedef struct lw_torch_write {
    const lw_torch_value *view;
    const char *tensor;
    const lw_torch_node *node;
    struct lw_torch_write *next;
} lw_torch_write;

/* A tensor or a number of the program. In-place operators change it, so it stands for one tensor of
 * the network after another. */
struct lw_torch_value {
    const char *name;
    lw_torch_type type;
    const char *tensor;     /* The one that it stood for after `writes_seen` writes. */
    lw_tensor_spec *weight; /* If it is a weight that nothing has used so far. */

    /* If it is a view: */
    lw_torch_value *parent;
    lw_torch_value *owner; /* Of the memory. */
    lw_torch_node *view;   /* What makes it from its parent, */
    size_t place;          /* as this one of its results. */
    size_t depth;
    bool is_whole; /* It is its owner under another name. */

    size_t writes_seen; /* An owner's count is that of all writes to its memory. */
    lw_torch_write *first_pending;
    lw_torch_write *last_pending;
};

/* An argument, or a member of one that is a list. */
typedef struct lw_torch_item {
    lw_torch_value *value; /* NULL for a literal, */
    const char *tensor;    /* and otherwise what it stands for at this node. */
    lw_dtype literal;      /* Bool, int64 or float64; unknown for None and for what is no number. */
    int64_t whole;
    double real;
} lw_torch_item;

typedef struct lw_torch_argument {
    const char *name;
    const char *tag; /* The schema's word for its type, such as "as_ints". */
    const json_t *content;
    lw_torch_item *items;
    size_t count;
    bool was_read;
} lw_torch_argument;

typedef struct lw_torch_result {
    const char *key;    /* In its graph. */
    const char *tensor; /* In the network. */
    lw_torch_type type;
    bool is_used;
} lw_torch_result;

struct lw_torch_node {
    const char *name;
    const char *target;   /* "aten.add_.Tensor" */
    const char *function; /* "aten.add": without the overload and the mark of working in place. */
    bool is_in_place;
    lw_torch_argument *arguments;
    size_t argument_count;
    lw_torch_result *results;
    size_t result_count;
    lw_origin origin;
};

/* A graph that is being read. Its names are its own, so those of an inner one get a prefix. */
typedef struct lw_torch_scope {
    const json_t *graph;
    const char *prefix;
    int depth;
    lw_map values;  /* lw_torch_value * */
    lw_map used;    /* The names that some node or output takes. */
    lw_map renamed; /* An inlined graph's outputs have the names that they have outside. */
} lw_torch_scope;

typedef struct lw_torch_reader {
    lw_builder *builder;
    lw_error *error;
    lw_torch_archive archive;
    json_t *program;
    json_t *payloads[2]; /* What the archive says of its weights, and of its other constants. */
    lw_arena arena;      /* Lasts until the program is read. */
    lw_arena scratch;    /* Lasts until a node is added. */
    lw_map converters;
    lw_map entries; /* lw_bytes *, by name. */
    lw_map weights; /* lw_torch_value *, by where they lie, so that tied ones are one. */
} lw_torch_reader;

/* Zeroed memory for the reader's life. Returns from the caller if there is none. */
#define LW_TORCH_ALLOCATE(reader, pointer, count)                                                  \
    do {                                                                                           \
        (pointer) = lw_arena_alloc(&(reader)->arena, count, sizeof *(pointer));                    \
        if ((pointer) == NULL) {                                                                   \
            return LW_NO_MEMORY((reader)->error);                                                  \
        }                                                                                          \
    } while (0)

/* The same for a formatted string. */
#define LW_TORCH_FORMAT(reader, pointer, ...)                                                      \
    do {                                                                                           \
        (pointer) = lw_arena_format(&(reader)->arena, __VA_ARGS__);                                \
        if ((pointer) == NULL) {                                                                   \
            return LW_NO_MEMORY((reader)->error);                                                  \
        }                                                                                          \
    } while (0)

#define LW_TORCH_DAMAGED(reader, ...)                                                              \
    LW_FAIL((reader)->error, LW_ERROR_FORMAT, "the program is damaged: " __VA_ARGS__)

/* schema.c */

/* "" if the object has no such string. */
const char *lw_torch_string(const json_t *object, const char *key);
/* A union is an object with one member. Gives its tag, or "", and its content. */
const char *lw_torch_open_union(const json_t *object, const json_t **content);
/* The name of the value that an argument or a list's member refers to; NULL if it is a literal. */
const char *lw_torch_reference(const json_t *item);
LW_MUST_USE lw_status lw_torch_read_type(lw_torch_reader *reader, const json_t *meta,
                                         lw_torch_type *type);
/* Unknown if the graph does not state it. */
LW_MUST_USE lw_status lw_torch_find_type(lw_torch_reader *reader, const json_t *graph,
                                         const char *key, lw_torch_type *type);
/* Whether its elements lie in order and without gaps. */
bool lw_torch_is_contiguous(const lw_torch_type *type);
/* Whether two types put the same elements at the same distances. */
bool lw_torch_lie_alike(const lw_torch_type *a, const lw_torch_type *b);

/* read_node.c */

LW_MUST_USE lw_status lw_torch_note_uses(lw_torch_reader *reader, lw_torch_scope *scope);
LW_MUST_USE lw_status lw_torch_read_node(lw_torch_reader *reader, const lw_torch_scope *scope,
                                         const json_t *source, lw_torch_node **node);
/* The value of this name, brought up to date. */
LW_MUST_USE lw_status lw_torch_use(lw_torch_reader *reader, const lw_torch_scope *scope,
                                   const char *key, lw_torch_value **value);

/* weights.c */

/* Reads what the archive says of its weights, and fails if one is a pickle. */
LW_MUST_USE lw_status lw_torch_open_weights(lw_torch_reader *reader);
/* The weight that the module calls `path`. Its tensor is called `name`. */
LW_MUST_USE lw_status lw_torch_find_weight(lw_torch_reader *reader, const char *path,
                                           const char *name, lw_torch_value **value);

/* graph.c */

/* Adds the nodes of a graph whose inputs have their values. */
LW_MUST_USE lw_status lw_torch_read_graph(lw_torch_reader *reader, lw_torch_scope *scope);
void lw_torch_scope_free(lw_torch_scope *scope);

/* node.c */

/* For the node's layer; its inputs are the node's tensors. */
lw_draft lw_torch_new_draft(lw_torch_reader *reader, const lw_torch_node *node);
/* Adds the node's layer, after any that prepare its operands. */
LW_MUST_USE lw_status lw_torch_add_node(lw_torch_reader *reader, const lw_torch_node *node);
LW_MUST_USE lw_status lw_torch_declare_results(lw_torch_reader *reader, const lw_torch_node *node);

/* aliases.c */

/* The value of a result whose layer was added. An in-place operator gives its first argument's. */
LW_MUST_USE lw_status lw_torch_define(lw_torch_reader *reader, lw_torch_node *node, size_t place,
                                      lw_torch_value **value);
/* Adds the layers by which a value takes in what was written to its memory since it was made. */
LW_MUST_USE lw_status lw_torch_refresh(lw_torch_reader *reader, lw_torch_value *value);

#endif
