/*
 * The table of members: each key's segment as the last run left it.
 *
 * Moves are the difference between that and the table as it is after a run.  So they are true
 * whatever wrote or deleted a row meanwhile, and a table that is made anew keeps its history.
 */
#ifndef SEGMENT_RUN_MEMBERS_H
#define SEGMENT_RUN_MEMBERS_H

#include "segment/run/reading.h"

#include "common/hashfn.h"

#include "engine/runtime/random.h"

/* A key is known by a hash of its columns' texts.  Start from 0; the result is never 0. */
static inline uint64 extend_key_hash(uint64 hash, const char *text, int length)
{
    return hash_bytes_extended((const unsigned char *)text, length, hash) | 1;
}

/* A row's term in the sum by which two sets of members are compared. */
static inline uint64 member_digest(const RowState *row)
{
    return row->key_hash != 0 && row->labels[LABEL_STORED] > NO_SEGMENT
               ? scramble(row->key_hash + row->labels[LABEL_STORED])
               : 0;
}

/* Set each row's recorded label and find the deleted keys, unless the table of members is empty. */
void recall_members(Reading *reading);

/* Make the table of members say what the column does, for the caller to save the record. */
void save_members(Reading *reading, Record *record);

/* If it is empty, as after a migration, fill it before any label is written. */
void seed_members(Reading *reading, Record *record);

/* The keys whose stored label is not the recorded one. */
typedef struct Moves {
    int64 added;
    int64 moved;
    int64 deleted;
    EphemeralNamedRelation rows; /* called "changes": key1, key2, ..., was, now, cause */
} Moves;

/* With is_new_fit, the model is the cause of every move.  Ends with moves_free. */
Moves find_moves(const Reading *reading, bool is_new_fit);
void moves_free(Moves *moves);

/* The keys of "changes" in the types of the target's, as a select list. */
char *typed_keys(const Segmentation *segmentation);

#endif
