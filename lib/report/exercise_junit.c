/* An exercise as a JUnit report: a failed case for each fault, and a case for each kind that has
 * none. A kind of which no case ran is skipped. */
#include "report/exercise.h"

#include <layerwalk/report.h>
#include <layerwalk/xml.h>

static bool has_failed(const lw_exercise_row *row) {
    return row->counts[LW_CASE_WRONG] + row->counts[LW_CASE_CRASHED] > 0;
}

static void start_case(lw_xml *xml, const char *name) {
    lw_xml_start(xml, "testcase");
    lw_xml_set(xml, "classname", "layerwalk");
    lw_xml_set(xml, "name", name);
}

static void write_fault(lw_xml *xml, const lw_exercise_fault *fault) {
    start_case(xml, fault->name);
    lw_xml_start(xml, "failure");
    lw_xml_set(xml, "type", lw_symptom_name(fault->symptom));
    lw_text_fault(&xml->value, fault);
    lw_xml_text(xml, lw_text_string(&xml->value));
    lw_text_clear(&xml->value);
    lw_xml_end(xml);
    lw_xml_end(xml);
}

static void write_kind(lw_xml *xml, const lw_exercise_row *row) {
    start_case(xml, row->kind);
    if (row->counts[LW_CASE_RIGHT] == 0) {
        lw_xml_start(xml, "skipped");
        lw_text_printable(&xml->value, row->refusal != NULL ? row->refusal : "not judged");
        lw_xml_set_value(xml, "message");
        lw_xml_end(xml);
    }
    lw_xml_end(xml);
}

lw_status lw_report_exercise_junit(const lw_exercise_result *result, FILE *stream,
                                   lw_error *error) {
    const lw_exercise_row *end = result->rows + result->row_count;
    size_t tests = result->fault_count;
    size_t skipped = 0;
    for (const lw_exercise_row *row = result->rows; row < end; row++) {
        tests += !has_failed(row);
        skipped += !has_failed(row) && row->counts[LW_CASE_RIGHT] == 0;
    }
    lw_xml xml;
    lw_xml_open(&xml, stream, "  ");
    lw_xml_start(&xml, "testsuites");
    lw_xml_start(&xml, "testsuite");
    lw_xml_set(&xml, "name", "layerwalk exercise");
    lw_xml_set_count(&xml, "tests", tests);
    lw_xml_set_count(&xml, "failures", result->fault_count);
    lw_xml_set_count(&xml, "skipped", skipped);
    lw_xml_set_count(&xml, "errors", 0);
    for (size_t i = 0; i < result->fault_count; i++) {
        write_fault(&xml, &result->faults[i]);
    }
    for (const lw_exercise_row *row = result->rows; row < end; row++) {
        if (!has_failed(row)) {
            write_kind(&xml, row);
        }
    }
    return lw_xml_close(&xml, error);
}
