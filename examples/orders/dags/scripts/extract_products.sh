#!/bin/bash
set -euo pipefail

psql --no-psqlrc --command '\copy (SELECT sku, category FROM products) TO STDOUT WITH CSV HEADER' |
    gzip |
    aws s3 cp - "$TARGET"
