# Writes to $PATCH all that differs from the snapshot in $SPARE: committed or not, binary and new files too.
set -euo pipefail
export GIT_DIR=$SPARE GIT_WORK_TREE=$PWD
# A nested repository with no commit cannot be added, and must not cost the rest.
git add --all --ignore-errors || [ $? = 1 ]
rm -rf "$PATCH"
git diff-index --cached --binary --ignore-submodules HEAD >"$PATCH"
