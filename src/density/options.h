/* The options of the density methods, beyond the common ones. */
#ifndef DENSITY_OPTIONS_H
#define DENSITY_OPTIONS_H

#include "pg/options.h"

typedef struct HdbscanOptions {
    Options common;
    int min_rows; /* or 0 for min_size */
} HdbscanOptions;

/* DBSCAN has only the common options, but scales nothing unless they say so. */
extern const OptionTable dbscan_option_table;
extern const OptionTable hdbscan_option_table;

static inline const HdbscanOptions *hdbscan_options(const Options *options)
{
    return (const HdbscanOptions *)options;
}

#endif
