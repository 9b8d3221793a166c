/*
 * A segmentation: its record, which is the one row of its table of definition, and where its parts
 * are today.
 *
 * Only the owner can change the record, and it alone decides what a call reads and runs.  The
 * extension reads it without SQL, so that no code of the owner's runs as the caller, and writes it
 * as the owner, so that a refresh needs no privilege on it.
 */
#ifndef SEGMENT_STORE_SEGMENTATION_H
#define SEGMENT_STORE_SEGMENTATION_H

#include "postgres.h"

#include "commands/trigger.h"
#include "datatype/timestamp.h"
#include "utils/array.h"

#include "input/source.h"
#include "kmeans/model.h"
#include "segment/store/parts.h"
#include "segment/store/sql.h"

#define SEGMENTATION_FORMAT 2

typedef struct Record {
    const char *id;
    int32 format;

    /* Where the column was last seen, for a table that is made anew.  A NULL schema is our own. */
    const char *target_schema;
    const char *target;
    const char *segment_column;

    const char *source_schema;
    const char *source;    /* NULL if the features are the target's own */
    const char *source_at; /* its oid, with the place in which that has a meaning */
    const char *source_owner;
    bool source_is_trusted;

    List *key;
    ArrayType *key_forms; /* what the texts in the table of members were texts of */
    List *columns;
    Jsonb *options;
    List *centroid_columns; /* those that we added to the table of centroids */

    const StoredModel *named; /* the fit whose segments the user named */
    const StoredModel *model; /* what labels a row today */
    const StoredModel
        *summary;      /* the rows with each label at the last run, if model does not say */
    ArrayType *clocks; /* see run/clock.h */

    int32 run; /* the last that finished, or 0 */
    int32 fit_run;
    int32 moves_from; /* the moves of every later run are recorded */
    TimestampTz ran_at;
    int64 n;
    double drift;
    int64 digest; /* of the table of members */

    const char *unfinished; /* the CALL that has yet to label all rows */
    ArrayType *names;       /* for the segments, once it has */
} Record;

typedef struct Segmentation {
    Oid extension_schema;
    Oid schema; /* of the table of definition, where new side tables go */
    Oid owner;
    Oid parts[PART_KINDS]; /* the side tables, and the column's marker */

    Oid target;         /* InvalidOid if it is gone */
    const char *column; /* its name today; there need be no such column */
    bool is_marked;     /* or else the column only has the recorded name, and may not be ours */
    Oid source;         /* once locate_source has run */

    Record record;
    Record saved; /* as the table of definition has it */
} Segmentation;

/* Why something cannot be done, as a message and a hint; or NULLs. */
typedef struct Obstacle {
    const char *cause;
    const char *fix;
} Obstacle;

/* record.c */

/* A column that read_last_row fills in.  The types are those of a Record's fields. */
typedef struct RecordField {
    const char *name;
    Oid type;          /* InvalidOid for kmeans_model */
    bool is_name_list; /* a text[] that is held as a List */
    size_t offset;
} RecordField;

/*
 * Read the row that has the highest "run", under the active snapshot.  False if there is no row.
 * Models are read only if they are wanted.
 */
bool read_last_row(const Segmentation *segmentation, Oid table, const RecordField *fields,
                   int count, bool with_models, void *row);

bool record_read(Segmentation *segmentation, bool with_models);

/* The owner may have edited the record, and the code relies on this much. */
bool record_is_whole(const Record *record);

/* Write the fields that have changed, with today's names of the target and the source. */
void record_save(Segmentation *segmentation);

/* The columns of a table of definition, as SQL. */
char *record_columns(const Segmentation *segmentation);

/* The extension's type of models, and one of its functions by qualified name. */
Oid model_type(const Segmentation *segmentation);
char *our_function(const Segmentation *segmentation, const char *name);

/* Whether two models have the same k and the same features, in the same order. */
bool same_shape(const StoredModel *a, const StoredModel *b);

/* The rows that had each label at the last run. */
Model record_summary(const Record *record);

/* The relation of a recorded name, or InvalidOid. */
Oid recorded_relation(const Segmentation *segmentation, const char *schema, const char *name);

/* Set the source, unless it is gone or not to be trusted. */
Obstacle find_source(Segmentation *segmentation);

/* The same, but an obstacle is an error. */
void locate_source(Segmentation *segmentation);

/* find.c */

/*
 * Segmentations without their models: those that may be in these tables, or with no tables all that
 * the caller may see.  Only those with this id, unless it is NULL.
 */
List *list_segmentations(Oid extension_schema, const char *id, const List *tables);

/* Read the models too.  False if the record has just been dropped, or is not whole. */
bool read_models(Segmentation *segmentation);

/* The table that a user's argument names, or an error that says what became of it. */
Oid find_target(Oid extension_schema, const char *name, const char *column);

/* The caller's segmentation of a table that no longer has this name, or NULL. */
Segmentation *find_by_old_name(Oid extension_schema, const char *name, const char *column);

/* The segmentation of a table's column.  If there is none, its record has no id. */
Segmentation *search_segmentation(Oid extension_schema, Oid target, const char *column);

/*
 * As search_segmentation, but there must be one, and the caller must be allowed to read its table
 * of runs.
 */
Segmentation *find_segmentation(Oid extension_schema, Oid target, const char *column);

/* format_1.c */

/*
 * Make up the record of a segmentation that 0.1.0 stored.  also is a table that may be its target.
 */
bool format_1_read(Segmentation *segmentation, Oid also, bool with_models);

/* The sizes of the segments after the run r, as SQL, in either format. */
const char *run_sizes_sql(const Segmentation *segmentation);

/* The number of the run that made the segments. */
int32 last_fit_of_format_1(const Segmentation *segmentation);

/* In a step of give_way.h: bring it to the present format, unless it is there. */
void migrate(Segmentation *segmentation);

static inline char *trigger_name(const Segmentation *segmentation)
{
    return psprintf(TRIGGER_PREFIX "%s", segmentation->record.id);
}

static inline bool has_trigger(const Segmentation *segmentation, Oid table)
{
    return segmentation->record.id != NULL &&
           OidIsValid(get_trigger_oid(table, trigger_name(segmentation), true));
}

static inline const char *side_name(const Segmentation *segmentation, PartKind kind)
{
    return qualified_name(segmentation->parts[kind]);
}

#endif
