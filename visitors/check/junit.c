/* Findings as a JUnit report. */
#include <layerwalk/specification.h>
#include <layerwalk/xml.h>

#include "findings.h"

static size_t end_of(const lw_findings *findings, size_t subject) {
    const lw_subject *subjects = findings->subjects.items;
    return subject + 1 < findings->subjects.count ? subjects[subject + 1].first_mismatch
                                                  : findings->mismatches.count;
}

static void write_failure(lw_xml *xml, const lw_findings *findings, size_t first, size_t end) {
    lw_xml_start(xml, "failure");
    lw_text_mismatch(&xml->value, lw_findings_mismatch(findings, first));
    lw_xml_set_value(xml, "message");
    lw_xml_set(xml, "type", "mismatch");
    for (size_t i = first; i < end; i++) {
        const lw_mismatch *mismatch = lw_findings_mismatch(findings, i);
        if (mismatch->line > 0) {
            lw_text_format(&xml->value, "line %d: ", mismatch->line);
        }
        lw_text_mismatch(&xml->value, mismatch);
        lw_text_append(&xml->value, "\n");
    }
    lw_xml_text(xml, lw_text_string(&xml->value));
    lw_text_clear(&xml->value);
    lw_xml_end(xml);
}

lw_status lw_findings_write_junit(const lw_findings *findings, const char *suite, FILE *stream,
                                  lw_error *error) {
    const lw_subject *subjects = findings->subjects.items;
    size_t failures = 0;
    for (size_t i = 0; i < findings->subjects.count; i++) {
        failures += end_of(findings, i) > subjects[i].first_mismatch;
    }
    lw_xml xml;
    lw_xml_open(&xml, stream, "  ");
    lw_xml_start(&xml, "testsuites");
    lw_xml_start(&xml, "testsuite");
    lw_text_printable(&xml.value, suite);
    lw_xml_set_value(&xml, "name");
    lw_xml_set_count(&xml, "tests", findings->subjects.count);
    lw_xml_set_count(&xml, "failures", failures);
    lw_xml_set_count(&xml, "errors", 0);
    for (size_t i = 0; i < findings->subjects.count; i++) {
        lw_xml_start(&xml, "testcase");
        lw_text_printable(&xml.value, suite);
        lw_xml_set_value(&xml, "classname");
        lw_xml_set(&xml, "name", subjects[i].name[0] != '\0' ? subjects[i].name : "network");
        if (end_of(findings, i) > subjects[i].first_mismatch) {
            write_failure(&xml, findings, subjects[i].first_mismatch, end_of(findings, i));
        }
        lw_xml_end(&xml);
    }
    return lw_xml_close(&xml, error);
}
