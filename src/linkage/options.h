/* The options of linkage, beyond the common ones. */
#ifndef LINKAGE_OPTIONS_H
#define LINKAGE_OPTIONS_H

#include "engine/linkage/method.h"
#include "pg/options.h"

typedef struct LinkageOptions {
    Options common;
    Method method;
    int leaves; /* the micro-clusters to link, or 0 to link the rows */
} LinkageOptions;

extern const char *const method_names[METHOD_MEDIAN + 1];

/* For rows with features, and for given distances. */
extern const OptionTable linkage_option_table;
extern const OptionTable pairs_option_table;

/* Of options that were parsed with either table. */
static inline const LinkageOptions *linkage_options(const Options *options)
{
    return (const LinkageOptions *)options;
}

#endif
