# Leaves the repository at $BASE with a history of one commit. $SPARE gets a second copy of that history,
# against which the solver's work is measured whatever it does to its own.
set -euo pipefail
git reset -q --hard "$BASE"
git clean -fdq
tree=$(git rev-parse 'HEAD^{tree}')

git init -q --bare --template= "$SPARE"
git rev-list --objects "$tree" | git pack-objects -q --window=0 "$SPARE/objects/pack/pack" >/dev/null
if [ -f .git/info/exclude ]; then
    mkdir "$SPARE/info"
    cp .git/info/exclude "$SPARE/info/"
fi
# A submodule's history is later history too.
git ls-files -sz | while IFS=$'\t' read -r -d '' entry path; do
    [ "${entry%% *}" != 160000 ] || rm -rf -- "$path/.git"
done
rm -rf .git
mv "$SPARE" .git

git config core.bare false
export GIT_{AUTHOR,COMMITTER}_{NAME=snapshot,EMAIL=snapshot@localhost,DATE=2024-01-01T00:00:00Z}
git symbolic-ref HEAD refs/heads/main
git update-ref HEAD "$(git commit-tree -m Snapshot "$tree")"
git reset -q
cp -R .git "$SPARE"

cd "$ROOT"
rm -f eval.sh test.patch patch.diff root/setup_repo.sh root/setup_env.sh root/.bash_history
