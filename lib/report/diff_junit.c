/* A diff as a JUnit report: a failed case for each culprit, and a case for each other comparison.
 */
#include "report/culprit.h"

#include <layerwalk/report.h>
#include <layerwalk/xml.h>

static void write_culprit(lw_xml *xml, const lw_diff *diff, const lw_culprit *culprit) {
    lw_xml_start(xml, "testcase");
    lw_xml_set(xml, "classname", "layerwalk");
    lw_text_value_name(&xml->value, diff, culprit->tensors.values[0], culprit->sample,
                       culprit->iteration);
    lw_xml_set_value(xml, "name");
    lw_xml_start(xml, "failure");
    lw_text_headline(&xml->value, diff, culprit);
    lw_xml_set_value(xml, "message");
    lw_xml_set(xml, "type", lw_cause_name(culprit->cause));
    lw_text_evidence(&xml->value, diff, culprit, true);
    lw_xml_text(xml, lw_text_string(&xml->value));
    lw_text_clear(&xml->value);
    lw_xml_end(xml);
    lw_xml_end(xml);
}

static void write_comparison(lw_xml *xml, const lw_diff *diff, const lw_comparison *comparison) {
    lw_xml_start(xml, "testcase");
    lw_xml_set(xml, "classname", "layerwalk");
    lw_text_value_name(&xml->value, diff, comparison->tensor, comparison->sample,
                       comparison->iteration);
    lw_xml_set_value(xml, "name");
    if (comparison->outcome == LW_OUTCOME_NOT_COMPARABLE) {
        lw_xml_start(xml, "skipped");
        lw_text_printable(&xml->value, comparison->reason);
        lw_xml_set_value(xml, "message");
        lw_xml_end(xml);
    }
    lw_xml_end(xml);
}

lw_status lw_report_diff_junit(const lw_diff *diff, FILE *stream, lw_error *error) {
    size_t outcomes[LW_OUTCOME_COUNT] = {0};
    for (size_t i = 0; i < diff->comparison_count; i++) {
        outcomes[diff->comparisons[i].outcome]++;
    }
    lw_xml xml;
    lw_xml_open(&xml, stream, "  ");
    lw_xml_start(&xml, "testsuites");
    lw_xml_start(&xml, "testsuite");
    lw_xml_set(&xml, "name", diff->side_count == 2 ? "layerwalk diff" : "layerwalk audit");
    lw_xml_set_count(&xml, "tests",
                     diff->comparison_count - outcomes[LW_OUTCOME_WRONG] + diff->culprit_count);
    lw_xml_set_count(&xml, "failures", diff->culprit_count);
    lw_xml_set_count(&xml, "skipped", outcomes[LW_OUTCOME_NOT_COMPARABLE]);
    lw_xml_set_count(&xml, "errors", 0);
    for (size_t i = 0; i < diff->culprit_count; i++) {
        write_culprit(&xml, diff, &diff->culprits[i]);
    }
    for (size_t i = 0; i < diff->comparison_count; i++) {
        if (diff->comparisons[i].outcome != LW_OUTCOME_WRONG) {
            write_comparison(&xml, diff, &diff->comparisons[i]);
        }
    }
    return lw_xml_close(&xml, error);
}
