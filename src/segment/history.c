#include "segment/history.h"

#include "miscadmin.h"

#include <math.h>

#define MOST_ROWS 1e19
#define MOST_RUNS 1000
#define MOST_DRIFT 1e300

static double count_at(Json object, const char *key)
{
    return json_number(json_member(object, key), 0, MOST_ROWS);
}

static const char *text_at(Json object, const char *key)
{
    return json_string(json_member(object, key));
}

static int segment_at(Json object, const char *key, int k)
{
    Json segment = json_member(object, key);

    return json_is_null(segment) ? NO_SEGMENT : (int)json_integer(segment, 1, k) - 1;
}

static void read_segments(History *history, Json array)
{
    history->segments = palloc(json_length(array, history->k, history->k) * sizeof(Segment));
    for (int i = 0; i < history->k; i++) {
        Json segment = json_element(array, i);

        history->segments[i] = (Segment){text_at(segment, "name"), text_at(segment, "description"),
                                         .size = count_at(segment, "size"),
                                         .share = json_number(json_member(segment, "share"), 0, 1)};
    }
}

static void read_flows(History *history, Json array)
{
    history->flow_count = json_length(array, 0, PG_INT32_MAX);
    history->flows = palloc(history->flow_count * sizeof(Flow));
    for (int i = 0; i < history->flow_count; i++) {
        Json object = json_element(array, i);
        Flow flow = {segment_at(object, "from", history->k), segment_at(object, "to", history->k),
                     json_number(json_member(object, "rows"), 1, MOST_ROWS), 0};

        CHECK_FOR_INTERRUPTS();
        flow.by_model = json_number(json_member(object, "by_model"), 0, flow.rows);
        if (flow.from != NO_SEGMENT)
            history->segments[flow.from].lost += flow.rows;
        if (flow.to != NO_SEGMENT)
            history->segments[flow.to].gained += flow.rows;
        history->flows[i] = flow;
    }
}

static void read_runs(History *history, Json array)
{
    history->run_count = json_length(array, 1, MOST_RUNS);
    history->runs = palloc(history->run_count * sizeof(Run));
    for (int i = 0; i < history->run_count; i++) {
        Json run = json_element(array, i);
        Json drift = json_member(run, "drift");

        history->runs[i] = (Run){count_at(run, "run"),
                                 json_number(json_member(run, "ran_at"), -1e13, 1e13),
                                 text_at(run, "kind"),
                                 count_at(run, "n"),
                                 count_at(run, "added"),
                                 count_at(run, "moved"),
                                 json_is_null(drift) ? NAN : json_number(drift, 0, MOST_DRIFT)};
    }
}

History history_from_json(Json document, int k)
{
    const Json flows = json_member(document, "flows");
    History history = {text_at(document, "target"), text_at(document, "column"), k,
                       .has_moves = !json_is_null(flows)};

    read_segments(&history, json_member(document, "segments"));
    if (history.has_moves)
        read_flows(&history, flows);
    read_runs(&history, json_member(document, "runs"));
    return history;
}
