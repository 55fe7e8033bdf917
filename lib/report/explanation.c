/* Mistakes in words. */
#include "report/explanation.h"

#include <layerwalk/descriptor.h>

#include <string.h>

/* In a sentence, {name} stands for that member of the explanation. A part between < and > is left
 * out if the explanation lacks its member. */
typedef struct wording {
    const char *name;
    const char *sentence;
    const char *in_model; /* A cure that needs another model, and so is never tried. */
} wording;

static const wording wordings[LW_MISTAKE_COUNT] = {
    [LW_MISTAKE_FIELD] =
        {"field",
         "acts< in \"{layer}\"> as if {subject} were {acts_as}< (with {with})>, and not {stated}"},
    [LW_MISTAKE_CONSTANT] =
        {"constant", "acts< in \"{layer}\"> as if \"{subject}\" were {acts_as}, and not {stated}"},
    [LW_MISTAKE_FUNCTION] =
        {"function",
         "computes {acts_as}< (with {with})> of \"{subject}\", in place of the layers after it"},
    [LW_MISTAKE_ACTIVATED] = {"activated", "also applies {acts_as}< (with {with})> to the result"},
    [LW_MISTAKE_SKIPPED] = {"skipped", "skips \"{layer}\", and passes \"{subject}\" on as it is"},
    [LW_MISTAKE_SKIPPED_ALL] =
        {"skipped",
         "skips all from \"{subject}\" to \"{layer}\", and passes that tensor on as it is"},
    [LW_MISTAKE_DROPPED] = {"dropped", "drops the {subject}< of \"{layer}\">"},
    [LW_MISTAKE_SWAPPED] = {"swapped", "has the {subject} and the {with}< of \"{layer}\"> swapped"},
    [LW_MISTAKE_TRANSPOSED] = {"layout", "has the {subject}< of \"{layer}\"> in another layout: "
                                         "transposed by {acts_as}<, to {with}>"},
    [LW_MISTAKE_MISREAD_LAYOUT] = {"layout",
                                   "reads the {subject}< of \"{layer}\"> in another layout: as if "
                                   "it had been transposed by {acts_as}<, to {with}>"},
    [LW_MISTAKE_BLOCKED] = {"layout", "has the {subject}< of \"{layer}\"> in another layout: with "
                                      "channels in blocks of {acts_as} on one side"},
    [LW_MISTAKE_CHANNELS_REVERSED] = {"reversed",
                                      "has the {subject} channels< of \"{layer}\"> in reverse"},
    [LW_MISTAKE_COLOURS_REVERSED] =
        {"reversed", "has the {subject} channels< of \"{layer}\"> in reverse: RGB against BGR"},
    [LW_MISTAKE_AXIS_REVERSED] =
        {"reversed", "has axis {acts_as} of the {subject}< of \"{layer}\"> in reverse"},
    [LW_MISTAKE_FIRST_FOR_ALL] = {"first_for_all",
                                  "takes the first element of the {subject}< of \"{layer}\"> for "
                                  "all, as if it were not one for each channel"},
    [LW_MISTAKE_KERNEL_FLIPPED] = {"kernel_flipped",
                                   "has the kernel< of \"{layer}\"> flipped on each spatial axis"},
    [LW_MISTAKE_KERNEL_TRANSPOSED] =
        {"kernel_transposed",
         "has the kernel< of \"{layer}\"> transposed: its height and width are swapped"},
    [LW_MISTAKE_GAIN] = {"gain", "has the {subject} scaled by a gain of {acts_as}"},
    [LW_MISTAKE_OFFSET] = {"offset", "has an offset of {with} added to the {subject}"},
    [LW_MISTAKE_GAIN_AND_OFFSET] =
        {"gain_and_offset",
         "has the {subject} scaled by a gain of {acts_as}, and then an offset of {with} added"},
    [LW_MISTAKE_SHIFT] =
        {"shift", "has the {subject}< of \"{layer}\"> shifted by {acts_as} along axis {with}"},
    [LW_MISTAKE_FLAT_SHIFT] = {"shift",
                               "has the {subject} shifted in memory by {acts_as} elements"},
    [LW_MISTAKE_TAIL] = {"tail", "leaves a tail unwritten: all of {with} is {acts_as}"},
    [LW_MISTAKE_OTHER_TENSOR] = {"other_tensor",
                                 "gives the values of tensor \"{acts_as}\" in place of the result"},
    [LW_MISTAKE_SATURATED_PAIRS] = {"saturated_pairs",
                                    "adds each two neighbouring products in int16, where they "
                                    "saturate, as x86 does without VNNI",
                                    "quantise the weights to 7 bits: reduce_range=True in ONNX "
                                    "Runtime, or NNCF's overflow_fix"},
    [LW_MISTAKE_NARROW_PRODUCTS] = {"narrow_products",
                                    "rounds the factors of products to {acts_as}. If that is "
                                    "meant, declare it with `import --precision {acts_as}`"},
    [LW_MISTAKE_NARROW_SUMS] = {"narrow_sums",
                                "accumulates sums in {acts_as}. If that is meant, declare it with "
                                "`import --precision {acts_as}+accumulate-{acts_as}`"},
    [LW_MISTAKE_NARROW_STORAGE] =
        {"narrow_storage",
         "computes in {acts_as}. If that is meant, declare it with `import --precision {acts_as}`"},
    [LW_MISTAKE_FLUSHED] = {"flushed", "flushes the subnormal numbers of {acts_as} to zero"},
    [LW_MISTAKE_ROUNDING] = {"rounding", "rounds< in \"{layer}\"> by another mode: {acts_as}"},
    [LW_MISTAKE_ZERO_POINT] = {"zero_point", "has a wrong zero point< in \"{layer}\">: it acts as "
                                             "if {subject} were {acts_as}, and not {stated}"},
    [LW_MISTAKE_INTEGERS_AS_FLOATS] =
        {"integers_as_floats",
         "computes integers as floats< in \"{layer}\">, and {acts_as} keeps only 24 bits"},
    [LW_MISTAKE_INTEGERS_IN_32_BITS] =
        {"integers_in_32_bits",
         "computes 64-bit integers in 32 bits< in \"{layer}\">, as {acts_as}"},
    [LW_MISTAKE_FLOATS_AS_INTEGERS] = {"floats_as_integers",
                                       "compares the bits of floats as integers< in \"{layer}\">, "
                                       "which reverses the order of negative numbers"},
    [LW_MISTAKE_FIXED_POINT] =
        {"fixed_point",
         "holds the {subject}< of \"{layer}\"> in fixed point, with {acts_as} bits of fraction"},
    [LW_MISTAKE_SIGNEDNESS] =
        {"signedness",
         "mistakes the sign of integers< in \"{layer}\">: it takes them for {acts_as}"},
    [LW_MISTAKE_SATURATES] = {"saturates",
                              "saturates integers< in \"{layer}\"> that should wrap around"},
    [LW_MISTAKE_WRAPS] = {"wraps", "wraps codes around< in \"{layer}\"> that should saturate"},
};

const char *lw_mistake_name(lw_mistake mistake) {
    return (size_t)mistake < LW_MISTAKE_COUNT ? wordings[mistake].name : "";
}

const char *lw_cure_in_model(const lw_culprit *culprit) {
    return culprit->explanation_count > 0 ? wordings[culprit->explanations[0].mistake].in_model
                                          : NULL;
}

/* `name` is followed by its closing brace. */
static const char *member_of(const lw_explanation *explanation, const char *name) {
    const lw_attribute members[] = {
        {"layer}", explanation->layer},   {"subject}", explanation->subject},
        {"stated}", explanation->stated}, {"acts_as}", explanation->acts_as},
        {"with}", explanation->with},
    };
    for (size_t i = 0; i < LW_COUNT(members); i++) {
        if (strncmp(name, members[i].name, strlen(members[i].name)) == 0) {
            return members[i].value;
        }
    }
    return NULL;
}

void lw_text_explanation(lw_text *text, const char *who, const lw_explanation *explanation) {
    lw_text_format(text, "%s ", who);
    for (const char *next = wordings[explanation->mistake].sentence; *next != '\0'; next++) {
        if (*next == '{') {
            const char *value = member_of(explanation, next + 1);
            lw_text_append(text, value != NULL ? value : "");
            next = strchr(next, '}');
        } else if (*next == '<' && member_of(explanation, strchr(next, '{') + 1) == NULL) {
            next = strchr(next, '>');
        } else if (*next != '<' && *next != '>') {
            lw_text_append_bytes(text, next, 1);
        }
    }
    lw_text_append(text, ".");
}

void lw_text_mistake(lw_text *text, const lw_culprit *culprit, size_t index) {
    const char *who = culprit->side > LW_SIDE_B ? lw_side_name(culprit->explained_side) : "It";
    lw_text_explanation(text, who, &culprit->explanations[index]);
}

void lw_text_mistakes(lw_text *text, const lw_culprit *culprit) {
    lw_text_mistake(text, culprit, 0);
    size_t others = culprit->explanation_count - 1;
    if (others > 0) {
        lw_text_append(text, others == 1 ? " Another mistake gives" : " Other mistakes give");
        lw_text_append(text, " the same values.");
    }
}
