/* Expands the descriptor table into rows that describe each kind and field. */
#include <layerwalk/descriptor.h>

#include <math.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations, not expressions. */

#define LW_ENUM(name, ...)                                                                         \
    __attribute__((unused)) static const char *const name##_words[] = {__VA_ARGS__ NULL};          \
    _Static_assert(sizeof(lw_##name) == sizeof(int), "choices are read as int");
#define LW_OPTION(constant, word) word,
#define LW_FIELD(type, name, usual, summary)                                                       \
    {#name, LW_FIELD_##type, offsetof(self, name), usual, NULL, summary},
#define LW_CHOICE(enumeration, name, usual, summary)                                               \
    {#name, LW_FIELD_CHOICE, offsetof(self, name), usual, enumeration##_words, summary},
#define LW_CHOICES(enumeration, name, summary)                                                     \
    {#name, LW_FIELD_CHOICES, offsetof(self, name), NAN, enumeration##_words, summary},
#define LW_NO_FIELDS
/* A function for each kind, so that `self` can name a different struct in each. */
#define LW_KIND(TAG, name, family, title, inputs, outputs, summary, ...)                           \
    static const lw_kind_info *describe_##name(void) {                                             \
        __attribute__((unused)) typedef lw_##name##_descriptor self;                               \
        static const lw_field fields[] = {__VA_ARGS__{0}};                                         \
        _Static_assert(LW_COUNT(fields) <= 32, "runtime_fields has a bit for each field");         \
        static const lw_kind_info info = {                                                         \
            #name,  LW_FAMILY_##family,  title, inputs, outputs, summary,                          \
            fields, LW_COUNT(fields) - 1};                                                         \
        return &info;                                                                              \
    }
#include <layerwalk/kinds/all.def>

static const lw_kind_info *(*const describers[LW_KIND_COUNT])(void) = {
#define LW_KIND(TAG, name, ...) describe_##name,
#include <layerwalk/kinds/all.def>
};

/* NOLINTEND(bugprone-macro-parentheses) */

static const char *const family_names[LW_FAMILY_COUNT] = {
    [LW_FAMILY_CONVOLUTION] = "convolution",
    [LW_FAMILY_MATRIX] = "matrix",
    [LW_FAMILY_ATTENTION] = "attention",
    [LW_FAMILY_RECURRENT] = "recurrent",
    [LW_FAMILY_ACTIVATION] = "activation",
    [LW_FAMILY_NORMALISATION] = "normalisation",
    [LW_FAMILY_POOLING] = "pooling",
    [LW_FAMILY_ELEMENTWISE] = "elementwise",
    [LW_FAMILY_REDUCTION] = "reduction",
    [LW_FAMILY_RESAMPLING] = "resampling",
    [LW_FAMILY_SHAPE] = "shape",
    [LW_FAMILY_MOVEMENT] = "movement",
    [LW_FAMILY_QUANTISATION] = "quantisation",
    [LW_FAMILY_CONTROL] = "control",
    [LW_FAMILY_OTHER] = "other",
};

const lw_kind_info *lw_kind_describe(lw_kind kind) {
    return (unsigned)kind < LW_KIND_COUNT ? describers[kind]() : NULL;
}

const char *lw_kind_name(lw_kind kind) {
    const lw_kind_info *info = lw_kind_describe(kind);
    return info != NULL ? info->name : "unknown";
}

bool lw_kind_from_name(const char *name, lw_kind *kind) {
    for (int candidate = 0; candidate < LW_KIND_COUNT; candidate++) {
        if (strcmp(describers[candidate]()->name, name) == 0) {
            *kind = (lw_kind)candidate;
            return true;
        }
    }
    return false;
}

const char *lw_family_name(lw_family family) {
    return family_names[(unsigned)family < LW_FAMILY_COUNT ? family : LW_FAMILY_OTHER];
}

const lw_field *lw_kind_find_field(lw_kind kind, const char *name) {
    const lw_kind_info *info = lw_kind_describe(kind);
    for (size_t i = 0; info != NULL && i < info->field_count; i++) {
        if (strcmp(info->fields[i].name, name) == 0) {
            return &info->fields[i];
        }
    }
    return NULL;
}
