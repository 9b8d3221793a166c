# Usage: awk -f replace.awk kept.txt DEFINITIONS.sql...
#
# Turns the definitions of a new install into the middle of the update script: routines are replaced
# in place, which keeps users' views and indexes, and the statements in kept.txt are left out.

NR == FNR {
    if ($0 !~ /^(#|$)/)
        kept[$0] = "unseen"
    next
}

/^CREATE / {
    for (start in kept)
        if (index($0, start " ") == 1 || $0 == start ";") {
            kept[start] = "seen"
            skipping = 1
        }
}

skipping {
    sub(/ *--.*/, "")
    skipping = $0 !~ /;$/
    next
}

/^CREATE (FUNCTION|PROCEDURE|AGGREGATE) / {
    sub(/^CREATE/, "CREATE OR REPLACE")
}

{
    print
}

END {
    for (start in kept)
        if (kept[start] == "unseen") {
            print ARGV[1] " lists \"" start "\", which is gone: remove that line." >"/dev/stderr"
            exit 1
        }
}
