-- Explaining any labelling: a segmentation, a cut of a tree, or the user's own tiers.

CREATE TYPE segment_profile_row AS (
    label text,
    feature text,
    level text,
    n bigint,
    missing float8,
    mean float8,
    median float8,
    stddev float8,
    overall_mean float8,
    z float8,
    lift float8,
    share_of_total float8,
    importance float8
);

CREATE FUNCTION segment_profile(
    source text, label text DEFAULT 'segment', columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF segment_profile_row
AS 'MODULE_PATHNAME', 'cluster_segment_profile' LANGUAGE c VOLATILE ROWS 100;
COMMENT ON FUNCTION segment_profile(text, text, text[], jsonb)
IS 'each column within each label, beside all the rows';

CREATE TYPE segment_rules_row AS (
    label text,
    rule text,
    n bigint,
    purity float8,
    coverage float8
);

CREATE FUNCTION segment_rules(
    source text, label text DEFAULT 'segment', columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS SETOF segment_rules_row
AS 'MODULE_PATHNAME', 'cluster_segment_rules' LANGUAGE c VOLATILE ROWS 10;
COMMENT ON FUNCTION segment_rules(text, text, text[], jsonb)
IS 'a few SQL predicates that tell the labels apart, with their purity and coverage';
