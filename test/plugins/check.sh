#!/usr/bin/env bash
# Builds two modules outside the checkout, as their authors would: the one that docs/plugins.md
# has a reader make, and examples/plugin as it was at the last release.
set -euo pipefail
EVENKEEL=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export EVENKEEL
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# In the guide's first section, an sh block is run, and any other is saved under the name in its first line.
mkdir "$work/guide"
awk '
  /^## / { section++ }
  section != 1 { next }
  /^```/ && open { open = 0; if (saving) print "END_OF_FILE"; next }
  /^```/ { open = 1; saving = first = ($0 != "```sh"); next }
  open && first { first = 0; print "cat >" $2 " <<\"END_OF_FILE\"" }
  open { print }
' "$EVENKEEL/docs/plugins.md" >"$work/guide.sh"
(cd "$work/guide" && bash -euo pipefail "$work/guide.sh") | tee "$work/guide.out"
grep -q '^ok.*example.com/mine' "$work/guide.out"
grep -q 'policy.yaml is valid' "$work/guide.out"

# Its code is unchanged. Tidying is part of any upgrade, as dependencies come and go.
cp -R "$EVENKEEL/test/plugins/testdata/released" "$work/released"
cd "$work/released"
go mod edit -replace "github.com/evenkeel-io/descheduler=$EVENKEEL"
go mod tidy
go test ./...
go run . validate --policy-config-file policy.yaml
