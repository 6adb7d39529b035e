# Downloads the Go modules that the repository lacks, and packs what is new into $ARCHIVE. Runs none of its code.
set -uo pipefail
cd_cache() { mkdir -p "$cache" && cd "$cache"; }
cache=$(go env GOMODCACHE)/cache/download
list() (cd_cache && find . -type f | sort)

list >"$ARCHIVE.before"
go mod download || exit
git ls-files -co --exclude-standard -- '*/go.mod' | while IFS= read -r file; do
    git diff --quiet HEAD -- "$file" || (cd "$(dirname "$file")" && go mod download) || exit
done || exit
list | comm -13 "$ARCHIVE.before" - >"$ARCHIVE.new"
cd_cache && tar -cf "$ARCHIVE" -T "$ARCHIVE.new"
