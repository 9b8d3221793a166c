/* The library's entry point. */
#include "call/source_batches.h"
#include "pg/settings.h"

PG_MODULE_MAGIC;

/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-redundant-declaration) */
PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    settings_define();
    scan_node_register(&batch_worker_methods);
}
