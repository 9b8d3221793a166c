/* Reading the options of the density methods. */
#include "density/options.h"

static void read_min_rows(Options *options, Json json)
{
    ((HdbscanOptions *)options)->min_rows = (int)json_integer(json, 1, PG_INT32_MAX);
}

static const OptionKey dbscan_keys[] = {{0}};
static const OptionKey hdbscan_keys[] = {{"min_rows", read_min_rows}, {0}};

const OptionTable dbscan_option_table = {
    .algorithm = "DBSCAN",
    .keys = dbscan_keys,
    .defaults = &(const Options){.has_scale = true, .scale = SCALE_NONE, .keeps_outliers = true},
    .size = sizeof(Options)};

const OptionTable hdbscan_option_table = {
    .algorithm = "HDBSCAN",
    .keys = hdbscan_keys,
    .defaults = &(const HdbscanOptions){.common.keeps_outliers = true},
    .size = sizeof(HdbscanOptions)};
