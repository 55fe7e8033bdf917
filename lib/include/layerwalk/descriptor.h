/* Kinds of layer and their typed descriptors, all expanded from the table in kinds/.
 *
 * For a kind such as `conv` the table yields the tag LW_KIND_CONV, the struct lw_conv_descriptor,
 * the member lw_descriptor.as.conv, the checked accessor lw_as_conv(), and an lw_field row for each
 * field, so that printing, comparing and storing never need to know the kind. */
#ifndef LAYERWALK_DESCRIPTOR_H
#define LAYERWALK_DESCRIPTOR_H

#include <layerwalk/array.h>
#include <layerwalk/text.h>

LW_BEGIN_DECLS

/* An attribute of an operator that Layerwalk does not know, with its value as text. */
typedef struct lw_attribute {
    const char *name;
    const char *value;
} lw_attribute;

typedef struct lw_attributes {
    const lw_attribute *values;
    size_t count;
} lw_attributes;

/* Groups of kinds that play a like part in a network; pictures are coloured by family. */
typedef enum lw_family {
    LW_FAMILY_CONVOLUTION,
    LW_FAMILY_MATRIX,
    LW_FAMILY_ATTENTION,
    LW_FAMILY_RECURRENT,
    LW_FAMILY_ACTIVATION,
    LW_FAMILY_NORMALISATION,
    LW_FAMILY_POOLING,
    LW_FAMILY_ELEMENTWISE,
    LW_FAMILY_REDUCTION,
    LW_FAMILY_RESAMPLING,
    LW_FAMILY_SHAPE,
    LW_FAMILY_MOVEMENT,
    LW_FAMILY_QUANTISATION,
    LW_FAMILY_CONTROL,
    LW_FAMILY_OTHER,
    LW_FAMILY_COUNT,
} lw_family;

typedef enum lw_field_type {
    LW_FIELD_BOOL,       /* bool */
    LW_FIELD_INT,        /* int64_t */
    LW_FIELD_FLOAT,      /* double */
    LW_FIELD_INTS,       /* lw_ints */
    LW_FIELD_FLOATS,     /* lw_floats */
    LW_FIELD_TEXT,       /* const char *, where NULL is "" */
    LW_FIELD_DTYPE,      /* lw_dtype */
    LW_FIELD_CHOICE,     /* One of the table's enums. */
    LW_FIELD_CHOICES,    /* lw_ints, each a value of one of the table's enums. */
    LW_FIELD_ATTRIBUTES, /* lw_attributes */
} lw_field_type;

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations, not expressions. */

/* The enums and the structs. */
#define LW_TYPE_BOOL bool
#define LW_TYPE_INT int64_t
#define LW_TYPE_FLOAT double
#define LW_TYPE_INTS lw_ints
#define LW_TYPE_FLOATS lw_floats
#define LW_TYPE_TEXT const char *
#define LW_TYPE_DTYPE lw_dtype
#define LW_TYPE_ATTRIBUTES lw_attributes
#define LW_ENUM(name, ...) typedef enum lw_##name{__VA_ARGS__} lw_##name;
#define LW_OPTION(constant, word) constant,
#define LW_FIELD(type, name, usual, summary) LW_TYPE_##type name;
#define LW_CHOICE(enumeration, name, usual, summary) lw_##enumeration name;
#define LW_CHOICES(enumeration, name, summary) lw_ints name;
#define LW_NO_FIELDS char unused;
#define LW_KIND(TAG, name, family, title, inputs, outputs, summary, ...)                           \
    typedef struct lw_##name##_descriptor {                                                        \
        __VA_ARGS__                                                                                \
    } lw_##name##_descriptor;
#include <layerwalk/kinds/all.def>

/* Files store kinds by name, never by number. */
typedef enum lw_kind {
#define LW_KIND(TAG, ...) LW_KIND_##TAG,
#include <layerwalk/kinds/all.def>
    LW_KIND_COUNT,
} lw_kind;

/* Lists and text are borrowed: from the network, or from whoever fills the descriptor in. */
typedef struct lw_descriptor {
    lw_kind kind;
    /* Bit i: field i is known only at run time. It is then empty here, and one of the layer's
     * inputs supplies it; see lw_layer_field_input(). */
    uint32_t runtime_fields;
    union {
#define LW_KIND(TAG, name, ...) lw_##name##_descriptor name;
#include <layerwalk/kinds/all.def>
    } as;
} lw_descriptor;

/* lw_as_conv(descriptor) and the like: the typed descriptor, or NULL if it is of another kind. */
#define LW_KIND(TAG, name, ...)                                                                    \
    static inline const lw_##name##_descriptor *lw_as_##name(const lw_descriptor *descriptor) {    \
        return descriptor->kind == LW_KIND_##TAG ? &descriptor->as.name : NULL;                    \
    }
#include <layerwalk/kinds/all.def>

/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct lw_field {
    const char *name;
    lw_field_type type;
    size_t offset; /* Within the kind's struct. */
    /* The default of a number or a choice, or the usual value of each element of a list. NaN if no
     * value is usual. */
    double usual;
    const char *const *words; /* The names of a choice's values, ending in NULL. */
    const char *summary;
} lw_field;

typedef struct lw_kind_info {
    const char *name;
    lw_family family;
    const char *title; /* See lw_text_title(). */
    /* Names with spaces between. "bias?" may be left out; "more..." stands for any number. */
    const char *inputs;
    const char *outputs;
    const char *summary;
    const lw_field *fields;
    size_t field_count;
} lw_kind_info;

/* NULL for a value outside the enum. */
LW_API const lw_kind_info *lw_kind_describe(lw_kind kind);
LW_API const char *lw_kind_name(lw_kind kind);
LW_API bool lw_kind_from_name(const char *name, lw_kind *kind);
LW_API const char *lw_family_name(lw_family family);

/* NULL if the kind has no such field. */
LW_API const lw_field *lw_kind_find_field(lw_kind kind, const char *name);

/* A descriptor with each field at its default, and its lists empty. */
LW_API lw_descriptor lw_descriptor_default(lw_kind kind);

/* A field's value, in the member that its type calls for. */
typedef struct lw_field_value {
    int64_t integer; /* BOOL, INT, DTYPE, CHOICE */
    double real;
    lw_ints ints; /* INTS, CHOICES */
    lw_floats floats;
    const char *text;
    lw_attributes attributes;
} lw_field_value;

/* The field of that name; all zeros if the kind has none. */
LW_API lw_field_value lw_field_named(const lw_descriptor *descriptor, const char *name);

/* In all of these, `field` is a row of the descriptor's own kind. */
LW_API lw_field_value lw_field_get(const lw_descriptor *descriptor, const lw_field *field);
LW_API void lw_field_set(lw_descriptor *descriptor, const lw_field *field, lw_field_value value);
LW_API bool lw_field_is_runtime(const lw_descriptor *descriptor, const lw_field *field);
LW_API bool lw_field_is_default(const lw_descriptor *descriptor, const lw_field *field);
LW_API bool lw_field_equal(const lw_descriptor *a, const lw_descriptor *b, const lw_field *field);
LW_API bool lw_descriptor_equal(const lw_descriptor *a, const lw_descriptor *b);

/* Whether two numbers in descriptors are the same. Files hold float32, so 1e-5 equals 1e-5f. */
LW_API bool lw_number_equal(double a, double b);

/* One field's value: "[2, 2]", "max", "true", or "runtime". Not yet made printable. */
LW_API void lw_text_field(lw_text *text, const lw_descriptor *descriptor, const lw_field *field);

/* What a person would call the layer: "conv", "max pool", "relu". It is the kind's title, in which
 * "{}" stands for the first field's value. Not yet made printable. */
LW_API void lw_text_title(lw_text *text, const lw_descriptor *descriptor);

LW_END_DECLS

#endif
