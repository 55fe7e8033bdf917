/* What a layer's nodes read: its inputs, its fields, and new constants. */
#ifndef LW_VISITORS_EXPORT_OPERANDS_H
#define LW_VISITORS_EXPORT_OPERANDS_H

#include "scribe.h"

/* The type of the layer's data: that of its first input, or float32 if that is quantised. Floats of
 * several types, which some formats allow, are widened to the result's. */
lw_dtype lw_working_dtype(const lw_layer *layer);

/* A tensor's name, with a weight listed if it is one. "" for NULL. */
const char *lw_use(lw_scribe *self, const lw_tensor *tensor);
/* An input as it is stored, or "" if it is left out. */
const char *lw_stored_input(lw_scribe *self, size_t index);
/* The real numbers that a tensor stands for. */
const char *lw_real(lw_scribe *self, const lw_tensor *tensor);
/* An input as the real numbers that it stands for, or "" if it is left out. */
const char *lw_input(lw_scribe *self, size_t index);
/* The same, in the layer's working type. */
const char *lw_operand(lw_scribe *self, size_t index);
/* The same with its axes reordered, which for a weight takes no node. */
const char *lw_permuted_operand(lw_scribe *self, size_t index, lw_ints order);
/* The same as int64. */
const char *lw_indices(lw_scribe *self, size_t index);
/* The inputs that the kind lists, from `first` on. */
lw_names lw_inputs_from(lw_scribe *self, size_t first);
/* Real numbers as the codes of a quantised tensor; unchanged for any other. */
const char *lw_as_stored(lw_scribe *self, const lw_tensor *tensor, const char *real);

bool lw_has_input(const lw_scribe *self, size_t index);
/* Of unknown rank and type if it is left out. */
const lw_shape *lw_input_shape(const lw_scribe *self, size_t index);
const lw_shape *lw_output_shape(const lw_scribe *self, size_t index);
lw_dtype lw_input_dtype(const lw_scribe *self, size_t index);
lw_dtype lw_output_dtype(const lw_scribe *self, size_t index);
/* Refuses the layer, and gives 0, if it is unknown. */
int lw_input_rank(lw_scribe *self, size_t index);

/* The tensor that supplies a field at run time, or NULL. */
const lw_tensor *lw_runtime_field(const lw_scribe *self, const char *field);
/* A field as a tensor of one axis or of none. A constant list that is empty gives "". */
const char *lw_field_list(lw_scribe *self, const char *field, lw_dtype dtype);
const char *lw_field_scalar(lw_scribe *self, const char *field, lw_dtype dtype);

const char *lw_constant(lw_scribe *self, lw_dtype dtype, lw_shape shape, lw_floats values);
const char *lw_constant_ints(lw_scribe *self, lw_ints values);
const char *lw_typed_number(lw_scribe *self, lw_dtype dtype, double value);
/* A scalar of the working type. */
const char *lw_number(lw_scribe *self, double value);
/* `value`, `count` times. */
const char *lw_repeated(lw_scribe *self, lw_dtype dtype, int64_t count, double value);

#endif
