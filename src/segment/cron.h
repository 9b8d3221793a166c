/* A segmentation's job in pg_cron, and whether it can run. */
#ifndef SEGMENT_CRON_H
#define SEGMENT_CRON_H

#include "segment/store/segmentation.h"

/* Whether pg_cron is installed in this database. */
bool has_cron(void);

char *job_name(const Segmentation *segmentation);

/*
 * A string literal in which nothing means anything to cron, which ends a command at % or a newline.
 */
char *cron_literal(const char *text);

typedef struct Job {
    int64 id;
    Oid role;
    const char *schedule;
    const char *host;
    bool is_active;
    bool names_target;   /* and the column, as they are called now */
    const char *failure; /* the message of its latest run, if that failed since the last refresh */
} Job;

/* Its jobs, whichever roles scheduled them; the caller's own first. */
List *find_jobs(const Segmentation *segmentation);

void remove_job(const Job *job);

/*
 * Why pg_cron could not start a job as this role.  The host is NULL for a job that has yet to be
 * made.
 */
Obstacle job_obstacle(Oid role, const char *host);

#endif
