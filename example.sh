#!/bin/sh
# Builds hformat, converts a table that Hive wrote from RCFile to Parquet, proves the copy equal, and shows it.
set -eu
cd "$(dirname "$0")"
table=testdata/hive/rcfile-binary-deflate
out=$(mktemp -d)
trap 'rm -r "$out"' EXIT

hformat() { cargo run --release --locked --package hformat-cli --quiet -- "$@"; }

cargo build --release --locked --package hformat-cli
hformat convert $table/data "$out/sales.parquet" --ddl $table/table.sql
hformat diff $table/data "$out/sales.parquet" --ddl $table/table.sql
hformat cat "$out/sales.parquet" --limit 5
