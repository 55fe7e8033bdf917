/* The XML Schema of specifications, made from the tables that the reader follows. */
#include "spelling.h"
#include "statements.h"

#include <layerwalk/xml.h>

#include <string.h>

/* What stands for more than one word: *, a|b, a quantifier, a list, or a value from a run. */
static const char word_patterns[] =
    "\\s*(\\*|runtime|[\\s\\S]*[|,\\[][\\s\\S]*|(\\S+\\s+\\S[\\s\\S]*)?)\\s*";

static void start(lw_xml *xml, const char *element, const char *attribute, const char *value) {
    lw_xml_start(xml, element);
    if (attribute != NULL) {
        lw_xml_set(xml, attribute, value);
    }
}

static void leaf(lw_xml *xml, const char *element, const char *attribute, const char *value) {
    start(xml, element, attribute, value);
    lw_xml_end(xml);
}

static void end(lw_xml *xml, int count) {
    for (int i = 0; i < count; i++) {
        lw_xml_end(xml);
    }
}

static void document(lw_xml *xml, const char *summary) {
    lw_xml_start(xml, "xs:annotation");
    lw_xml_start(xml, "xs:documentation");
    lw_xml_text(xml, summary);
    end(xml, 2);
}

static void restrict_token(lw_xml *xml) {
    lw_xml_start(xml, "xs:simpleType");
    start(xml, "xs:restriction", "base", "xs:token");
}

static void write_words(lw_xml *xml, const lw_grammar *grammar) {
    restrict_token(xml);
    for (int64_t i = 0; lw_grammar_word(grammar, i) != NULL; i++) {
        leaf(xml, "xs:enumeration", "value", lw_grammar_word(grammar, i));
    }
    if (grammar->type == LW_VALUE_FLAG) {
        leaf(xml, "xs:enumeration", "value", "0");
        leaf(xml, "xs:enumeration", "value", "1");
    }
    end(xml, 2);
}

/* A NULL pattern allows any text. */
static void write_pattern(lw_xml *xml, const char *pattern) {
    restrict_token(xml);
    if (pattern != NULL) {
        leaf(xml, "xs:pattern", "value", pattern);
    }
    end(xml, 2);
}

static void write_attribute(lw_xml *xml, const lw_attribute_rule *rule, const char *use) {
    start(xml, "xs:attribute", "name", rule->name);
    lw_xml_set(xml, "use", use);
    document(xml, rule->summary);
    if (lw_grammar_word(&rule->grammar, 0) != NULL) {
        lw_xml_start(xml, "xs:simpleType");
        lw_xml_start(xml, "xs:union");
        write_words(xml, &rule->grammar);
        write_pattern(xml, word_patterns);
        end(xml, 2);
    }
    lw_xml_end(xml);
}

static void optional(lw_xml *xml, const char *name, const char *summary) {
    write_attribute(xml, &(lw_attribute_rule){.name = name, .summary = summary}, "optional");
}

static void required(lw_xml *xml, const char *name, const char *summary) {
    write_attribute(xml, &(lw_attribute_rule){.name = name, .summary = summary}, "required");
}

static void worded(lw_xml *xml, const char *name, lw_value_type type, const char *summary) {
    write_attribute(xml, &(lw_attribute_rule){name, {.type = type}, summary}, "optional");
}

/* A schema cannot make attributes depend on the kind, so a field has the values of all kinds that
 * have one of its name. `first` is the first of those. */
static void write_field(lw_xml *xml, int first, const char *name) {
    start(xml, "xs:attribute", "name", name);
    for (int kind = first; kind < LW_KIND_COUNT; kind++) {
        const lw_field *field = lw_kind_find_field((lw_kind)kind, name);
        if (field != NULL) {
            lw_text_format(&xml->value, "%s%s: %s", kind > first ? "\n" : "",
                           lw_kind_name((lw_kind)kind), field->summary);
        }
    }
    document(xml, lw_text_string(&xml->value));
    lw_text_clear(&xml->value);
    lw_xml_start(xml, "xs:simpleType");
    lw_xml_start(xml, "xs:union");
    bool is_free = false;
    for (int kind = first; kind < LW_KIND_COUNT; kind++) {
        const lw_field *field = lw_kind_find_field((lw_kind)kind, name);
        lw_grammar grammar = field != NULL ? lw_field_grammar(field) : (lw_grammar){0};
        if (lw_grammar_word(&grammar, 0) != NULL) {
            write_words(xml, &grammar);
        } else {
            is_free |= field != NULL;
        }
    }
    write_pattern(xml, is_free ? NULL : word_patterns);
    end(xml, 3);
}

static void write_layer_attributes(lw_xml *xml) {
    start(xml, "xs:attributeGroup", "name", "layer");
    worded(xml, "kind", LW_VALUE_KIND, "Its kind, or several with | between.");
    worded(xml, "family", LW_VALUE_FAMILY, "The family of its kind.");
    optional(xml, "module", "The path of the module that it comes from. In a rule, a glob.");
    optional(xml, "source-op", "The operator that it is in its file. In a rule, a glob.");
    optional(xml, "attribute-count", "How many attributes an opaque layer has.");
    leaf(xml, "xs:attributeGroup", "ref", "port-counts");
    for (int kind = 0; kind < LW_KIND_COUNT; kind++) {
        const lw_kind_info *info = lw_kind_describe((lw_kind)kind);
        for (size_t i = 0; i < info->field_count; i++) {
            int first = 0;
            while (lw_kind_find_field((lw_kind)first, info->fields[i].name) == NULL) {
                first++;
            }
            if (first == kind && info->fields[i].type != LW_FIELD_ATTRIBUTES) {
                write_field(xml, kind, info->fields[i].name);
            }
        }
    }
    lw_xml_end(xml);
    start(xml, "xs:attributeGroup", "name", "port-counts");
    optional(xml, "input-count", "How many inputs it has.");
    optional(xml, "output-count", "How many outputs it has.");
    lw_xml_end(xml);
}

/* Opens a type. `children` is its elements as name:type, with spaces between. */
static void start_type(lw_xml *xml, const char *name, const char *children) {
    start(xml, "xs:complexType", "name", name);
    start(xml, "xs:choice", "minOccurs", "0");
    lw_xml_set(xml, "maxOccurs", "unbounded");
    for (const char *next = children; *next != '\0'; next += strspn(next, " ")) {
        lw_xml_start(xml, "xs:element");
        for (int part = 0; part < 2; part++) {
            size_t length = strcspn(next, ": ");
            lw_text_append_bytes(&xml->value, next, length);
            lw_xml_set_value(xml, part == 0 ? "name" : "type");
            next += length + (part == 0);
        }
        lw_xml_end(xml);
    }
    lw_xml_end(xml);
}

#define PORTS "input:tensor output:tensor "
#define CLAUSE PORTS "attribute:attribute "
#define SELECTOR CLAUSE "where:clause except:clause"

static void write_selector(lw_xml *xml, const char *name, const char *children, bool has_count,
                           bool has_title) {
    start_type(xml, name, children);
    optional(xml, "name", "A glob for the layer's name.");
    leaf(xml, "xs:attributeGroup", "ref", "layer");
    if (has_count) {
        optional(xml, "count", "How many layers match. Without it, one or more must.");
    }
    if (has_title) {
        optional(xml, "title", "What reports call the rule.");
    }
    lw_xml_end(xml);
}

static void write_rules(lw_xml *xml) {
    write_selector(xml, "counted-rule", SELECTOR, true, true);
    write_selector(xml, "none", SELECTOR, false, true);
    write_selector(xml, "step", SELECTOR, true, false);
    write_selector(xml, "clause", CLAUSE, false, false);
    start_type(xml, "order", "step:step");
    optional(xml, "title", "What reports call the rule.");
    lw_xml_end(xml);
    start(xml, "xs:complexType", "name", "total");
    for (int i = 0; i < LW_TOTAL_COUNT; i++) {
        write_attribute(xml, &lw_totals[i], "optional");
    }
    optional(xml, "title", "What reports call the rule.");
    lw_xml_end(xml);
}

static void write_layers(lw_xml *xml) {
    start_type(xml, "layer", CLAUSE "graph:graph");
    required(xml, "name", "The layer's name.");
    leaf(xml, "xs:attributeGroup", "ref", "layer");
    lw_xml_end(xml);
    start_type(xml, "graph", PORTS "layer:layer");
    optional(xml, "role", "What the graph is to its layer, such as then or body.");
    leaf(xml, "xs:attributeGroup", "ref", "port-counts");
    lw_xml_end(xml);
    start(xml, "xs:complexType", "name", "attribute");
    required(xml, "name", "An attribute of an opaque layer.");
    required(xml, "value", "Its value, as a snapshot spells it.");
    lw_xml_end(xml);
    start(xml, "xs:complexType", "name", "tensor");
    optional(xml, "name", "The tensor's name. Empty if it is left out.");
    optional(xml, "index", "Which one is meant: a number from 0, all or any.");
    optional(xml, "role", "Which of a layer's inputs is meant, such as weights.");
    for (int i = 0; i < LW_ASPECT_COUNT; i++) {
        write_attribute(xml, &lw_tensor_aspects[i], "optional");
    }
    lw_xml_end(xml);
}

static void write_root(lw_xml *xml) {
    start(xml, "xs:element", "name", "specification");
    lw_xml_set(xml, "type", "specification");
    lw_xml_end(xml);
    start_type(xml, "specification",
               PORTS
               "layer:layer every:counted-rule some:counted-rule none:none only:none order:order "
               "total:total");
    start(xml, "xs:attribute", "name", "version");
    lw_xml_set(xml, "use", "required");
    lw_xml_set(xml, "type", "xs:integer");
    lw_xml_set_count(xml, "fixed", LW_SPECIFICATION_VERSION);
    lw_xml_end(xml);
    worded(xml, "complete", LW_VALUE_FLAG, "Whatever is not listed is a mismatch.");
    worded(xml, "graph-only", LW_VALUE_FLAG, "An update leaves out the values of weights.");
    leaf(xml, "xs:attributeGroup", "ref", "port-counts");
    lw_xml_end(xml);
}

lw_status lw_specification_write_schema(FILE *stream, lw_error *error) {
    lw_xml xml;
    lw_xml_open(&xml, stream, "  ");
    start(&xml, "xs:schema", "xmlns:xs", "http://www.w3.org/2001/XMLSchema");
    document(&xml, "Layerwalk specifications. `layerwalk check` is stricter: it knows which fields "
                   "each kind has.");
    write_root(&xml);
    write_layers(&xml);
    write_rules(&xml);
    write_layer_attributes(&xml);
    return lw_xml_close(&xml, error);
}
