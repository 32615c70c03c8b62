found=$(eval "$list")
found=$(printf '%s\n' "$found" | while IFS= read -r file; do file=${file#"$PWD"/}; printf '%s\n' "${file#./}"; done)
files=$(
    {
        while IFS= read -r file; do
            if [ -e "$file" ] || printf '%s\n' "$found" | grep -qxF -e "$file"; then printf '%s\n' "$file"; fi
        done < "$here/shard-$shard.txt"
        if [ "$shard" = "$shards" ]; then
            printf '%s\n' "$found" | awk 'FILENAME != "-" { taken[$0]; next } NF && !($0 in taken)' "$here/others.txt" -
        fi
    } | LC_ALL=C sort -u
)
if [ -z "$files$found" ]; then
    echo "$0: no test file was found, neither from this shard's list nor by: $list" >&2
    exit 1
fi
# Given no files, a runner would run them all.
[ -n "$files" ] || exit 0
set -f
IFS='
'
