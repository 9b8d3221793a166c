/* segment_report: gathering a report, for src/report to write. */
#include "segment/report/gather.h"

#include "utils/lsyscache.h"

#include "pg/backend.h"
#include "segment/manage.h"
#include "segment/run/open.h"
#include "segment/store/give_way.h"

PG_FUNCTION_INFO_V1(cluster_segment_report_with_options);

typedef struct Gathering {
    Segmentation *segmentation;
    const ReportOptions *options;
    Model model;
    Report report;
} Gathering;

static void gather_findings(void *argument)
{
    Gathering *gathering = argument;

    gathering->report.findings = read_findings(gathering->segmentation, gathering->options,
                                               &gathering->model, gathering->report.profile);
}

/* What stops a refresh often stops any reading of the rows, and must not stop the news of it. */
static void gather_after_failure(Gathering *gathering, char *notice)
{
    Report *report = &gathering->report;
    const char *error = try_and_undo(gather_findings, gathering);

    report->notices = lcons(notice, report->notices);
    if (error != NULL)
        report->notices = lappend(
            report->notices,
            psprintf("Some sections are left out, because the rows could not be read: %s", error));
}

Datum cluster_segment_report_with_options(PG_FUNCTION_ARGS)
{
    MemoryContext caller = begin_work();
    Segmentation *segmentation = look_at_segmentation(address_of_call(fcinfo, 1));
    const ReportOptions *options = report_options(PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2));
    Gathering gathering = {segmentation, options, .model = record_summary(&segmentation->record)};
    const char *target = get_rel_name(segmentation->target);
    StringInfo page = makeStringInfo();

    require_finished(segmentation);
    gathering.report = (Report){
        .title = options->title != NULL ? options->title : psprintf("Segments of %s", target),
        .target = target,
        .column = segmentation->column,
        .noun = options->noun,
        .k = gathering.model.tally.k,
        .profile = label_profile(options, model_profile(&gathering.model))};
    read_past(&gathering.report, segmentation, options->since);

    const Job *job = first_job(segmentation);
    const char *failure = last_error(segmentation, job);

    if (failure != NULL)
        gather_after_failure(&gathering, psprintf("%s, so these segments may be out of date: %s",
                                                  job != NULL && failure == job->failure
                                                      ? "The last refresh failed"
                                                      : "Refreshes cannot run",
                                                  failure));
    else
        gather_findings(&gathering);
    write_report(page, &gathering.report);
    return end_work(caller, cstring_to_text_with_len(page->data, page->len));
}
