/* The options of segment_report, and giving features the labels that they name. */
#include "segment/report/gather.h"

#include "utils/timestamp.h"

#define MOST_OUTCOMES 100

static ReportOptions *own(Options *options)
{
    return (ReportOptions *)options;
}

static const char *words_of(Json json)
{
    const char *words = json_string(json);

    if (*words == '\0')
        json_refuse(json, "a string that is not empty");
    return words;
}

static void read_title(Options *options, Json json)
{
    own(options)->title = words_of(json);
}

static void read_noun(Options *options, Json json)
{
    own(options)->noun = words_of(json);
}

static void read_labels(Options *options, Json json)
{
    NameList *labelled = &own(options)->labelled;
    const Json *members = json_members(json, &labelled->count);

    if (labelled->count > MAX_FEATURES)
        json_refuse(json, "at most %d entries", MAX_FEATURES);
    labelled->names = palloc(labelled->count * sizeof(char *));
    own(options)->labels = palloc(labelled->count * sizeof(char *));
    for (int i = 0; i < labelled->count; i++) {
        labelled->names[i] = members[i].key;
        own(options)->labels[i] = words_of(members[i]);
    }
}

static void read_outcomes(Options *options, Json json)
{
    own(options)->outcomes = option_names(json);
    if (own(options)->outcomes.count > MOST_OUTCOMES)
        json_refuse(json, "at most %d columns", MOST_OUTCOMES);
}

static void read_value(Options *options, Json json)
{
    own(options)->value = json_string(json);
}

static void read_x(Options *options, Json json)
{
    own(options)->x = json_string(json);
}

static void read_y(Options *options, Json json)
{
    own(options)->y = json_string(json);
}

static void read_since(Options *options, Json json)
{
    own(options)->since = time_parameter(
        DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(json_string(json)),
                                                ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
}

static const OptionKey keys[] = {
    {"title", read_title},
    {"rows", read_noun},
    {"labels", read_labels},
    {"outcomes", read_outcomes},
    {"value", read_value},
    {"x", read_x},
    {"y", read_y},
    {"since", read_since},
    {0},
};

const ReportOptions *report_options(Jsonb *document)
{
    static const ReportOptions defaults = {.noun = "rows",
                                           .since = {TIMESTAMPTZOID, .is_null = true}};
    static const OptionTable table = {.algorithm = "segment_report",
                                      .keys = keys,
                                      .defaults = &defaults,
                                      .size = sizeof defaults,
                                      .has_no_features = true};
    ReportOptions *options = own(options_parse(document, &table));

    options->label_finder = name_table(options->labelled.names, options->labelled.count);
    return options;
}

/* An element of a vector keeps its subscript. */
Feature *label_feature(const ReportOptions *options, const Feature *feature)
{
    const char *column = feature->column->name;
    const int label = name_table_find(options->label_finder, column);
    Feature *copy = palloc(sizeof(Feature));

    *copy = *feature;
    if (label >= 0)
        copy->name = psprintf("%s%s", options->labels[label],
                              feature->column->is_vector ? strrchr(feature->name, '[') : "");
    return copy;
}

Profile *label_profile(const ReportOptions *options, Profile profile)
{
    Feature *features = palloc(profile.feature_count * sizeof(Feature));
    Profile *copy = palloc(sizeof(Profile));

    for (int i = 0; i < profile.feature_count; i++)
        features[i] = *label_feature(options, &profile.features[i]);
    *copy = profile;
    copy->features = features;
    return copy;
}
