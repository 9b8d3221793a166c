/*
 * The screen: exact labels for long vectors among many centres.  Codes bound every distance from
 * below, and float8 measures the few centres that those bounds leave.
 */
#ifndef ENGINE_CENTROIDS_SCREEN_H
#define ENGINE_CENTROIDS_SCREEN_H

#include "engine/centroids/centres.h"
#include "engine/centroids/codes.h"

/* The label of a row that lacks a value, or has a near tie: ask centres_nearest. */
#define UNDECIDED (-1)

typedef struct Screen {
    const Centres *exact; /* NULL until centres are loaded */
    Frame frame;
    CodedCentres coded;
    size_t worker_bytes;
    char *scratch;
} Screen;

/* For up to capacity centres, and rows that lie about where those of the view do. */
Screen screen_create(Host *host, const PointView *view, int capacity, int workers);
void screen_free(Host *host, Screen *screen);
double screen_memory(const Space *space, int capacity, int workers);

/* Take the centres, which must outlast their use. */
void screen_load(Host *host, Screen *screen, const Centres *centres);

/* Both at once, where no row has come yet. */
Screen screen_of_centres(Host *host, const Space *space, const Centres *centres, int workers);

/*
 * Write the label that centres_nearest gives each position, or UNDECIDED.  Returns how many
 * distances it took in float8.  Safe in a task.
 */
int64_t screen_label(const Screen *screen, int worker, const double *const *positions, int count,
                     int32_t *labels);

#endif
