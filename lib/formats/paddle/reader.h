/* What the readers of Paddle's two forms of program share: variables, operators and weights. */
#ifndef LW_FORMATS_PADDLE_READER_H
#define LW_FORMATS_PADDLE_READER_H

#include "formats/format.h"

typedef struct lw_paddle_variable lw_paddle_variable;

/* The variables in one of an operator's places. Only a ProgramDesc names the places. */
typedef struct lw_paddle_slot {
    const char *name;
    lw_paddle_variable **variables;
    size_t count;
} lw_paddle_slot;

struct lw_paddle_variable {
    const char *name;
    const char *tensor; /* The tensor that it now holds, or NULL before it is written. */
    lw_dtype dtype;
    lw_shape shape;
    size_t writes; /* In the whole program. With several, each gives a numbered tensor. */
    size_t version;
    bool is_read;
    bool is_unsaved; /* A parameter that the weights file leaves out. */
    bool is_list;    /* A value of a JSON program that only stands for its members. */
    lw_paddle_slot members;
};

/* A number is a list of one, and is given both as a whole and as a real number. */
typedef struct lw_paddle_attribute {
    const char *name;
    const char *text;
    lw_ints ints;
    lw_floats floats;
    bool is_list;
    bool is_real;
    bool is_undecoded; /* Of a type that is not known, so `text` is a hash. */
    bool was_read;
} lw_paddle_attribute;

typedef struct lw_paddle_node {
    const char *type;
    lw_paddle_slot *inputs;
    size_t input_count;
    lw_paddle_slot *outputs;
    size_t output_count;
    lw_paddle_attribute *attributes;
    size_t attribute_count;
} lw_paddle_node;

typedef struct lw_paddle_reader {
    lw_builder *builder;
    const lw_model_file *file;
    lw_error *error;
    lw_arena arena;   /* Lasts until the program is read. */
    lw_arena scratch; /* Lasts until a layer is added. */
    lw_map converters;
    lw_map variables;
    lw_list weights;        /* lw_paddle_variable * */
    uint64_t *block_hashes; /* Of a .pdmodel, whose inner blocks are not read. */
    size_t block_count;
} lw_paddle_reader;

/* Zeroed memory for the reader's life. Returns from the caller if there is none. */
#define LW_PADDLE_ALLOCATE(reader, pointer, count)                                                 \
    do {                                                                                           \
        (pointer) = lw_arena_alloc(&(reader)->arena, count, sizeof *(pointer));                    \
        if ((pointer) == NULL) {                                                                   \
            return LW_NO_MEMORY((reader)->error);                                                  \
        }                                                                                          \
    } while (0)

#define LW_PADDLE_DAMAGED(reader, ...)                                                             \
    LW_FAIL((reader)->error, LW_ERROR_FORMAT, "the program is damaged: " __VA_ARGS__)

bool lw_paddle_is_program_desc(lw_bytes file);
LW_MUST_USE lw_status lw_paddle_read_program_desc(lw_paddle_reader *reader);
bool lw_paddle_is_json(lw_bytes file);
LW_MUST_USE lw_status lw_paddle_read_json(lw_paddle_reader *reader);

/* From the number that a ProgramDesc gives a type. */
lw_dtype lw_paddle_dtype_of(int64_t code);
/* Reads a TensorDesc message. */
LW_MUST_USE lw_status lw_paddle_read_tensor_desc(lw_bytes message, lw_dtype *dtype, lw_shape *shape,
                                                 lw_error *error);
/* Adds a constant for each of `reader->weights`. */
LW_MUST_USE lw_status lw_paddle_add_weights(lw_paddle_reader *reader);
/* Forgets the sizes that the program states, but for the channels, if the caller wants that. */
void lw_paddle_open_sizes(const lw_paddle_reader *reader, lw_paddle_variable *variable);
LW_MUST_USE lw_status lw_paddle_add_input(lw_paddle_reader *reader, lw_paddle_variable *variable);
/* Makes a variable an output of the model, under this name. */
LW_MUST_USE lw_status lw_paddle_add_output(lw_paddle_reader *reader,
                                           const lw_paddle_variable *variable, const char *name);
/* Adds an operator's layer, and makes its variables hold the results. It does not count it. */
LW_MUST_USE lw_status lw_paddle_add_node(lw_paddle_reader *reader, const lw_paddle_node *node);
/* Adds a layer with sub-graphs, whose kind and sub-graphs `spec` has. */
LW_MUST_USE lw_status lw_paddle_add_control(lw_paddle_reader *reader, const lw_paddle_node *node,
                                            lw_layer_spec spec);

/* hints.c: whether every attribute was read, or is known to have no bearing on the result. */
bool lw_paddle_is_all_read(const lw_paddle_node *node);

/* `names` has the spellings, with "|" between them. NULL if the operator has none of them. The one
 * that is found counts as read. */
const lw_paddle_attribute *lw_paddle_find(const lw_paddle_node *node, const char *names);
/* Whether `name` is one of the spellings in the first `length` characters of `names`. */
bool lw_paddle_is_among(const char *name, const char *names, size_t length);

#endif
