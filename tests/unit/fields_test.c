/* Every field of every kind, altered alone: the C assertion, the XML check and the structural diff
 * must each fail and name it. */
#include "../support/support.h"

#include "graph/builder.h"
#include "graph/signature.h"

#include <layerwalk/changes.h>
#include <layerwalk/specification.h>

#include <libxml/xmlschemas.h>

/* False for a choice of only one word, which cannot differ. */
static bool alter(lw_descriptor *descriptor, const lw_field *field) {
    static const int64_t zero = 0;
    static const double tenth = 0.1F;
    static const lw_attribute attribute = {"mode", "fast"};
    lw_field_value value = lw_field_get(descriptor, field);
    value.integer = value.integer == 0;
    value.real = value.real == tenth ? 0 : tenth;
    value.ints = (lw_ints){&zero, 1};
    value.floats = (lw_floats){&tenth, 1};
    value.text = " a\\x41\n";
    value.attributes = (lw_attributes){&attribute, 1};
    lw_field_set(descriptor, field, value);
    return field->type != LW_FIELD_CHOICE || field->words[1] != NULL;
}

static lw_names names_for(const char *signature, const char *name, const char **names) {
    size_t count = 0;
    for (lw_slot slot = {0}; !slot.repeats; count++) {
        slot = lw_signature_slot(signature, count);
        if (slot.name_length == 0) {
            break;
        }
        names[count] = name;
    }
    return (lw_names){names, count};
}

/* The network is sealed without its shape rule, which would refuse most of these descriptors, or
 * change other fields to suit. */
static lw_network *network_of(lw_descriptor descriptor) {
    const lw_kind_info *kind = lw_kind_describe(descriptor.kind);
    const char *inputs[32];
    const char *outputs[32];
    lw_names results = names_for(kind->outputs, "", outputs);
    static const char *const result_names[] = {"y", "y1", "y2", "y3", "y4", "y5", "y6", "y7"};
    ck_assert_uint_le(results.count, LW_COUNT(result_names));
    results.values = result_names;
    lw_builder *builder = new_builder();
    add_input(builder, "x", LW_FLOAT32, LW_SHAPE(2, 3));
    add_layer(builder, "layer", descriptor, names_for(kind->inputs, "x", inputs), results);
    ASSERT_OK(lw_builder_add_output(builder, "y", &error));
    lw_network *network = builder->network;
    ASSERT_OK(lw_network_seal(network, &error));
    ASSERT_OK(lw_network_link_users(network, &error));
    builder->network = NULL;
    lw_builder_free(builder);
    return network;
}

/* The attributes of an opaque layer are named one by one, as attributes.mode. */
static void assert_names(const char *reported, const lw_field *field) {
    ck_assert_msg(strcmp(reported, field->name) == 0 || (field->type == LW_FIELD_ATTRIBUTES &&
                                                         strcmp(reported, "attributes.mode") == 0),
                  "\"%s\" was reported for %s", reported, field->name);
}

static void assert_findings(lw_findings *findings, const lw_field *field) {
    ck_assert_uint_eq(lw_findings_count(findings), field != NULL);
    if (field != NULL) {
        const lw_mismatch *mismatch = lw_findings_mismatch(findings, 0);
        assert_names(mismatch->field, field);
        ck_assert_str_eq(mismatch->layer, "layer");
        ck_assert_str_ne(mismatch->expected, mismatch->actual);
    }
    lw_findings_free(findings);
}

/* States every field but `left_out`, as LW_LAYER() would. `wrong` is NULL if all should hold. */
static void assert_claim(const lw_network *network, const lw_descriptor *claimed,
                         const lw_field *left_out, const lw_field *wrong) {
    const lw_kind_info *kind = lw_kind_describe(claimed->kind);
    lw_text source = {0};
    for (size_t i = 0; i < kind->field_count; i++) {
        if (&kind->fields[i] != left_out) {
            lw_text_format(&source, ".%s = value, ", kind->fields[i].name);
        }
    }
    lw_claim claim =
        lw_claim_of(LW_CLAIM_DESCRIPTOR, kind->name, 0, &claimed->as, lw_text_string(&source));
    lw_findings findings = {0};
    ASSERT_OK(lw_expect_layer(network, "layer", LW_CLAIMS(claim), &findings, &error));
    assert_findings(&findings, wrong);
    lw_text_free(&source);
}

static void assert_snapshot(const lw_network *pinned, const lw_network *network,
                            const lw_field *wrong, const test_path *path) {
    FILE *stream = fopen(path->text, "we");
    ASSERT_OK(lw_snapshot(pinned, NULL, stream, &error));
    fclose(stream);
    lw_specification *specification = NULL;
    lw_findings findings = {0};
    ASSERT_OK(lw_specification_load(path->text, &specification, &error));
    ASSERT_OK(lw_check(network, specification, &findings, &error));
    assert_findings(&findings, wrong);
    lw_specification_free(specification);
}

static void assert_diff(const lw_network *a, const lw_network *b, const lw_field *wrong) {
    lw_changes *changes = NULL;
    ASSERT_OK(lw_diff_networks(a, b, NULL, &changes, &error));
    ck_assert_uint_eq(changes->change_count, wrong != NULL);
    if (wrong != NULL) {
        ck_assert_str_eq(changes->changes[0].names[1], "layer");
        ck_assert_uint_eq(changes->changes[0].difference_count, 1);
        assert_names(changes->changes[0].differences[0].field, wrong);
    }
    lw_changes_free(changes);
}

static xmlSchemaPtr read_schema(void) {
    test_path path = scratch_path("specification.xsd");
    FILE *stream = fopen(path.text, "we");
    ASSERT_OK(lw_specification_write_schema(stream, &error));
    fclose(stream);
    xmlSchemaParserCtxtPtr parser = xmlSchemaNewParserCtxt(path.text);
    xmlSchemaPtr schema = xmlSchemaParse(parser);
    xmlSchemaFreeParserCtxt(parser);
    ck_assert_ptr_nonnull(schema);
    return schema;
}

static void try_field(const lw_descriptor *usual, const lw_field *field,
                      xmlSchemaValidCtxtPtr validator) {
    /* A specification's elements have attributes of their own by these names. */
    static const char *const taken[] = {"name", "kind", "family", "count", "title"};
    for (size_t i = 0; i < LW_COUNT(taken); i++) {
        ck_assert_str_ne(field->name, taken[i]);
    }
    lw_descriptor altered = *usual;
    if (!alter(&altered, field)) {
        return;
    }
    test_path path = scratch_path("field.xml");
    lw_network *before = network_of(*usual);
    lw_network *after = network_of(altered);
    assert_claim(after, &altered, NULL, NULL);
    assert_claim(after, usual, field, NULL);
    assert_claim(after, usual, NULL, field);
    assert_claim(before, &altered, NULL, field);
    assert_snapshot(before, after, field, &path);
    assert_snapshot(after, before, field, &path);
    assert_snapshot(after, after, NULL, &path);
    ck_assert_int_eq(xmlSchemaValidateFile(validator, path.text, 0), 0);
    assert_diff(before, after, field);
    assert_diff(after, after, NULL);
    lw_network_free(before);
    lw_network_free(after);
}

START_TEST(altering_any_one_field_is_named_by_all_three) {
    xmlSchemaPtr schema = read_schema();
    xmlSchemaValidCtxtPtr validator = xmlSchemaNewValidCtxt(schema);
    for (int kind = 0; kind < LW_KIND_COUNT; kind++) {
        const lw_descriptor usual = lw_descriptor_default((lw_kind)kind);
        const lw_kind_info *info = lw_kind_describe(usual.kind);
        for (size_t i = 0; i < info->field_count; i++) {
            try_field(&usual, &info->fields[i], validator);
        }
    }
    xmlSchemaFreeValidCtxt(validator);
    xmlSchemaFree(schema);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, altering_any_one_field_is_named_by_all_three);
}
