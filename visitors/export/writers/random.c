/* Kinds that draw random numbers. */
#include "writers.h"

/* ONNX seeds itself if it is given none. */
static void set_seed(lw_scribe *self, double seed) {
    if (seed != 0) {
        lw_set_float(self, "seed", seed);
    }
}

static void write_random(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_random_descriptor *random = &descriptor->as.random;
    bool is_normal = random->distribution == LW_DISTRIBUTION_NORMAL;
    lw_dtype dtype = lw_output_dtype(self, 0);
    const char *like = lw_input(self, 0);
    if (like[0] == '\0' && (lw_runtime_field(self, "shape") != NULL || random->shape.count == 0)) {
        const char *shape = lw_field_list(self, "shape", LW_INT64);
        like = lw_filled(self, shape[0] != '\0' ? shape : lw_constant_ints(self, (lw_ints){0}),
                         dtype, 0);
    }
    if (like[0] != '\0') {
        lw_final_node(self, is_normal ? "RandomNormalLike" : "RandomUniformLike", LW_NAMES(like));
    } else {
        lw_final_node(self, is_normal ? "RandomNormal" : "RandomUniform", (lw_names){0});
        lw_set_ints(self, "shape", random->shape);
    }
    lw_set_int(self, "dtype", lw_dtype_to_onnx(dtype));
    lw_set_float(self, is_normal ? "mean" : "low", is_normal ? random->mean : random->low);
    lw_set_float(self, is_normal ? "scale" : "high", is_normal ? random->deviation : random->high);
    set_seed(self, random->seed);
}

static void write_bernoulli(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_bernoulli_descriptor *bernoulli = &descriptor->as.bernoulli;
    lw_final_node(self, "Bernoulli", lw_inputs_from(self, 0));
    lw_set_int(self, "dtype", lw_dtype_to_onnx(lw_output_dtype(self, 0)));
    set_seed(self, bernoulli->seed);
}

static void write_multinomial(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_multinomial_descriptor *draw = &descriptor->as.multinomial;
    lw_dtype drawn = draw->dtype == LW_INT64 ? LW_INT64 : LW_INT32;
    const char *classes = LW_NODE(self, "Multinomial", lw_input(self, 0));
    lw_set_int(self, "sample_size", draw->samples);
    lw_set_int(self, "dtype", lw_dtype_to_onnx(drawn));
    set_seed(self, draw->seed);
    lw_give(self, 0, lw_cast(self, classes, drawn, draw->dtype));
}

static void write_dropout(lw_scribe *self, const lw_descriptor *descriptor) {
    const lw_dropout_descriptor *dropout = &descriptor->as.dropout;
    const char *x = lw_input(self, 0);
    const char *ratio = descriptor->runtime_fields != 0 || dropout->training
                            ? lw_field_scalar(self, "ratio", LW_FLOAT32)
                            : "";
    if (dropout->training || lw_runtime_field(self, "training") != NULL) {
        lw_need(self, 12);
        lw_final_node(self, "Dropout",
                      LW_NAMES(x, ratio, lw_field_scalar(self, "training", LW_BOOL)));
        lw_set_new_int(self, 12, "seed", dropout->seed, 0);
        return;
    }
    if (lw_layer_output(self->now.layer, 1) != NULL) {
        lw_give(self, 1,
                lw_filled(self, LW_NODE(self, "Shape", x), lw_output_dtype(self, 1),
                          !dropout->blank_mask));
    }
    lw_give(self, 0, x);
}

const lw_writer_row lw_random_writers[] = {
    {LW_KIND_RANDOM, write_random},
    {LW_KIND_BERNOULLI, write_bernoulli},
    {LW_KIND_MULTINOMIAL, write_multinomial},
    {LW_KIND_DROPOUT, write_dropout},
    {0},
};
