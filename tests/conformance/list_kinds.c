/* Prints docs/kinds.md from the descriptor table. */
#include <layerwalk/descriptor.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char introduction[] =
    "# Kinds of layer\n\n"
    "Every layer has a kind, and a descriptor with that kind's fields. The names here are those "
    "of\n"
    "`show`, of specifications and of the C structs. An input or output marked `?` may be left "
    "out,\nand `...` stands for any number. A list's default is that of each element.\n\n"
    "This page is generated: `build/tests/list-kinds > docs/kinds.md`.\n";

static const char *const type_names[] = {
    [LW_FIELD_BOOL] = "bool",       [LW_FIELD_INT] = "int",
    [LW_FIELD_FLOAT] = "float",     [LW_FIELD_INTS] = "ints",
    [LW_FIELD_FLOATS] = "floats",   [LW_FIELD_TEXT] = "text",
    [LW_FIELD_DTYPE] = "type",      [LW_FIELD_CHOICE] = "one of",
    [LW_FIELD_CHOICES] = "list of", [LW_FIELD_ATTRIBUTES] = "attributes",
};

static void print_escaped(const char *text) {
    for (; *text != '\0'; text++) {
        printf(*text == '*' || *text == '|' ? "\\%c" : "%c", *text);
    }
}

static void print_default(const lw_field *field) {
    if (isnan(field->usual) || field->type == LW_FIELD_TEXT || field->type == LW_FIELD_ATTRIBUTES) {
        return;
    }
    if (field->type == LW_FIELD_CHOICE) {
        printf("`%s`", field->words[(size_t)field->usual]);
    } else if (field->type == LW_FIELD_DTYPE) {
        printf("`%s`", lw_dtype_name((lw_dtype)field->usual));
    } else if (field->type == LW_FIELD_BOOL) {
        printf("`%s`", field->usual != 0 ? "true" : "false");
    } else {
        printf("`%.10g`", field->usual);
    }
}

static void print_field(const lw_field *field) {
    printf("| `%s` | %s", field->name, type_names[field->type]);
    for (size_t i = 0; field->words != NULL && field->words[i] != NULL; i++) {
        printf("%s `%s`", i > 0 ? "," : "", field->words[i]);
    }
    printf(" | ");
    print_default(field);
    printf(" | ");
    print_escaped(field->summary);
    printf(" |\n");
}

static void print_kind(const lw_kind_info *kind) {
    printf("\n### %s\n\n", kind->name);
    print_escaped(kind->summary);
    printf("\n\n");
    if (kind->inputs[0] != '\0') {
        printf("Inputs: `%s`. ", kind->inputs);
    }
    printf("Outputs: `%s`.\n", kind->outputs);
    if (kind->field_count > 0) {
        printf("\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n");
    }
    for (size_t i = 0; i < kind->field_count; i++) {
        print_field(&kind->fields[i]);
    }
}

int main(void) {
    printf("%s", introduction);
    for (int family = 0; family < LW_FAMILY_COUNT; family++) {
        printf("\n## Family: %s\n", lw_family_name((lw_family)family));
        for (int kind = 0; kind < LW_KIND_COUNT; kind++) {
            if (lw_kind_describe((lw_kind)kind)->family == (lw_family)family) {
                print_kind(lw_kind_describe((lw_kind)kind));
            }
        }
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
