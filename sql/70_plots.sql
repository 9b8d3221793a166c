-- Pictures: each function returns a whole SVG or HTML file.

CREATE FUNCTION kmeans_plot(model kmeans_model, source text, x text DEFAULT NULL, y text DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'cluster_kmeans_plot' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION kmeans_plot(kmeans_model, text, text, text)
IS 'a scatter plot of a table, a view or a query by cluster, as SVG';

CREATE FUNCTION segment_plot(
    source text, label text DEFAULT 'segment', x text DEFAULT NULL, y text DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'cluster_segment_plot' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION segment_plot(text, text, text, text)
IS 'a scatter plot of a table, a view or a query by any label column, as SVG';

CREATE FUNCTION kmeans_elbow_plot(
    source text, max_k integer DEFAULT 20, columns text[] DEFAULT NULL, options jsonb DEFAULT '{}')
RETURNS text
AS 'MODULE_PATHNAME', 'cluster_kmeans_elbow_plot' LANGUAGE c VOLATILE;
COMMENT ON FUNCTION kmeans_elbow_plot(text, integer, text[], jsonb)
IS 'the elbow curve and the suggested k, as SVG';

CREATE FUNCTION linkage_plot(tree linkage_tree, k integer DEFAULT NULL, max_leaves integer DEFAULT 100)
RETURNS text
AS 'MODULE_PATHNAME', 'cluster_linkage_plot' LANGUAGE c IMMUTABLE PARALLEL SAFE;
COMMENT ON FUNCTION linkage_plot(linkage_tree, integer, integer)
IS 'the dendrogram of a tree, coloured by its cut into k, as SVG';
