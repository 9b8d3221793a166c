/* An axis: from values to pixels, and ticks at round values whose labels do not touch. */
#ifndef PLOTS_AXIS_H
#define PLOTS_AXIS_H

#include "input/values.h"

#define MOST_TICKS 64

typedef struct Tick {
    double value;
    const char *label;
} Tick;

typedef struct Axis {
    const char *title;
    Kind kind;
    double low; /* of the values that it shows */
    double high;
    double log_unit; /* if above 0, pixels are linear in log1p(value / log_unit) */
    bool is_whole;   /* no tick lies between two integers */
    bool is_latitude;
    bool is_longitude;   /* its values may pass 180, but its labels do not */
    double label_room;   /* the least width for its labels if it is vertical, to line charts up */
    double unit_length;  /* if above 0 on both axes, a chart draws equal lengths equally long */
    const char **levels; /* a category's labels; level i lies at i */
    int level_count;

    /* Set by axis_place. */
    double from; /* the pixel of low */
    double to;
    bool is_vertical;
    const char *unit; /* of the labels, or NULL */
    int tick_count;
    Tick ticks[MOST_TICKS];
} Axis;

/* Start low at INFINITY and high at -INFINITY, and take in each value.  NaN has no effect. */
void axis_include(Axis *axis, double value);

/*
 * Lengthen it by a share at each end.  An axis with one value or none is given some length first.
 */
void axis_pad(Axis *axis, double share);

/* Lay it between two pixels, and choose its ticks. */
void axis_place(Axis *axis, double from, double to, bool is_vertical);

/* A value beyond an end lies at that end. */
double axis_pixel(const Axis *axis, double value);

#endif
