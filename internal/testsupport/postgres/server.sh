# Runs a throwaway PostgreSQL until standard input closes, as it does however
# the parent ends. Each line of input crashes and restarts the server.
# Environment: BIN, PASSWORD, OPTIONS.
set -eu
trap '' PIPE
dir=$(mktemp -d "${TMPDIR:-/tmp}/permitgate-postgres.XXXXXX")
export PGDATA="$dir/data"

clean_up() {
    set +e
    if [ -e "$PGDATA/postmaster.pid" ]; then "$BIN/pg_ctl" stop --silent --mode=immediate; fi
    rm -rf "$dir"
}
trap clean_up EXIT
trap exit HUP INT TERM

serve() {
    "$BIN/pg_ctl" "$@" --silent --log="$dir/log" --options="$OPTIONS" >&2 || { tail -n 5 "$dir/log" >&2; exit 1; }
    echo "$dir"
}

printf '%s\n' "$PASSWORD" >"$dir/password"
"$BIN/initdb" --username=postgres --pwfile="$dir/password" --auth=md5 --encoding=UTF8 --no-locale --no-sync >/dev/null
serve start
while read -r _; do serve restart --mode=immediate; done
